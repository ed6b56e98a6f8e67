"""Imports point one way, and the light parts stay light."""

import subprocess
import sys
from pathlib import Path

import pytest

CORE = """
import importlib, pkgutil, npr_spark.core as core
for module in pkgutil.walk_packages(core.__path__, "npr_spark.core."):
    importlib.import_module(module.name)
"""


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        (CORE, {"pyspark", "delta", "mlflow", "petastorm"}),
        ("import npr_spark.cli", {"pyspark", "torch", "mlflow", "numpy"}),
        (
            "import benchmarks.__main__, benchmarks.fitting, benchmarks.paper_recipe",
            {"pyspark", "mlflow", "pandas", "pydantic", "safetensors", "sklearn", "faiss"},
        ),
    ],
    ids=["core", "command line", "GPU benchmarks"],
)
def test_a_layer_does_not_import_what_it_can_do_without(code, unwanted):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"],
        cwd=Path(__file__).parents[1],
    )
    assert not unwanted & set(listing.decode().split())
