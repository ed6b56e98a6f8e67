"""What lets a Databricks notebook run in Jupyter as well."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import SparkSession

from npr_spark.environment import set_environment
from npr_spark.errors import ConfigError
from npr_spark.storage.session import start_spark


class Widgets:
    """The part of `dbutils.widgets` that the notebooks use.

    A widget's value is its default, or the environment's `NPR_SPARK_<NAME>`.
    """

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def text(self, name: str, default: str, label: str = "") -> None:
        """Declare a text widget."""
        self._values[name] = os.environ.get(f"NPR_SPARK_{name.upper()}", default)

    def dropdown(self, name: str, default: str, choices: Sequence[str], label: str = "") -> None:
        """Declare a widget, and refuse a value that is not among its choices."""
        self.text(name, default)
        if self.get(name) not in choices:
            raise ConfigError(f"{name} is {self.get(name)}, not one of {', '.join(choices)}")

    def get(self, name: str) -> str:
        """Return a widget's value."""
        return self._values[name]


def spark_and_widgets(namespace: Mapping[str, Any]) -> tuple[SparkSession, Widgets]:
    """Return a notebook's session and widgets, from its `globals()`.

    A notebook that has no session gets a local one.
    """
    if not (spark := namespace.get("spark") or SparkSession.getActiveSession()):
        set_environment()
        spark = start_spark({})
    return spark, namespace["dbutils"].widgets if "dbutils" in namespace else Widgets()
