VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: demo test lint docs install java lock

demo: install
	@$(BIN)/npr-spark demo

test: install
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/python scripts/config_reference.py > docs/configuration.md

install: java $(INSTALLED)

# Before the long install, so that a missing JDK is named at once.
java:
	@python=$$(sh scripts/find-python.sh) && $$python -m npr_spark.storage.java

$(INSTALLED): requirements.txt pyproject.toml
	@python=$$(sh scripts/find-python.sh) && $$python -m venv $(VENV)
	@echo "Installing the pinned environment in $(VENV). The first time takes a few minutes."
	@$(BIN)/pip install --quiet --no-deps --requirement requirements.txt --editable .
	@touch $@

# Needs uv. Add UPGRADE=--upgrade to move the pins.
lock:
	uv pip compile pyproject.toml --extra petastorm --extra pretrained --extra tune --extra dev \
		--universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" $(UPGRADE) \
		--quiet --output-file requirements.txt
