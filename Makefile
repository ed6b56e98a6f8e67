VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
WARMED := $(VENV)/warmed
PIP ?= $(BIN)/pip

.PHONY: demo test test-classic test-connect test-current test-deployments lint docs install java lock

demo: install
	@$(BIN)/npr-spark demo

test: install $(WARMED)
	@$(MAKE) --no-print-directory --jobs 2 --output-sync test-classic test-connect

# One process cannot have both kinds of session.
test-classic:
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-connect:
	$(BIN)/pytest --connect tests/spark/test_connect.py tests/spark/test_api.py

# The end-to-end tests, on a wheel with whatever pip resolves today.
test-current: java
	bash scripts/test-current.sh

# New environments, and a cluster on an object store. It needs Linux, and SeaweedFS's `weed`.
test-deployments: install
	$(BIN)/pytest -m deployment

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: $(INSTALLED)
	$(BIN)/python scripts/config_reference.py > docs/configuration.md
	$(BIN)/python scripts/jupyter_notebooks.py

install: java $(INSTALLED)

# Before the long install, so that a missing JDK is named at once.
java:
	@python=$$(sh scripts/find-python.sh) && $$python -m npr_spark.storage.java

$(INSTALLED): requirements.txt pyproject.toml
	@python=$$(sh scripts/find-python.sh) && $$python -m venv $(VENV)
	@echo "Installing the pinned environment in $(VENV). The first time takes a few minutes."
	@VIRTUAL_ENV=$(VENV) $(PIP) install --quiet --no-deps --requirement requirements.txt --editable .
	@touch $@

# A first run fetches Delta's jars and compiles Numba's loops, so that no two tests do so at once.
$(WARMED): $(INSTALLED)
	@folder=$$(mktemp -d) && $(BIN)/npr-spark demo --folder "$$folder" >/dev/null && rm -r "$$folder"
	@touch $@

# Add UPGRADE=--upgrade to move the pins.
lock:
	$(BIN)/uv pip compile pyproject.toml --extra petastorm --extra pretrained --extra tune --extra dev \
		--extra connect --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" $(UPGRADE) \
		--quiet --output-file requirements.txt
