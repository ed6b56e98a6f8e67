"""From what a notebook has at hand to settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pyspark.sql import DataFrame

from npr_spark.errors import ConfigError

Data: TypeAlias = DataFrame | str | Path | Mapping[str, Any]
"""A DataFrame, a table's name, a path, or a source's settings, whose `table` may be a DataFrame."""

# New data replaces these settings of a source. Its column names and conditions stay.
NOWHERE: dict[str, Any] = {"path": None, "table": None, "format": None, "header": []}


def as_source(name: str, data: Data) -> dict[str, Any]:
    """Return a source's settings. Text names a table, unless it has a slash or names a file."""
    is_name = isinstance(data, str) and "/" not in data and not Path(data).is_file()
    if is_name or isinstance(data, DataFrame):
        return NOWHERE | {"table": data}
    if isinstance(data, str | Path):
        return NOWHERE | {"path": data}
    if not isinstance(data, Mapping):
        raise ConfigError(
            f"{name} is a {type(data).__module__.partition('.')[0]}.{type(data).__name__}, not a "
            "Spark DataFrame, a table's name or a path. See `spark.createDataFrame`."
        )
    return NOWHERE | dict(data)


def without_frames(value: Any, frames: dict[str, DataFrame], key: str = "") -> Any:
    """Return settings in which each DataFrame is a `table` name, and move it to `frames`.

    Temporary views would do, but dropping one uncaches the DataFrame behind it.
    """
    if isinstance(value, DataFrame):
        frames[name := f"the DataFrame for {key.removesuffix('.table')}"] = value
        return name if key.endswith(".table") else NOWHERE | {"table": name}
    if isinstance(value, Mapping):
        return {k: without_frames(x, frames, f"{key}.{k}".lstrip(".")) for k, x in value.items()}
    if isinstance(value, list):
        return [without_frames(x, frames, f"{key}.{n}") for n, x in enumerate(value)]
    return str(value.expanduser().absolute()) if isinstance(value, Path) else value
