"""What the registered models share: they answer with one row of lists for each row asked."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from npr_spark.core.arrays import Array
from npr_spark.errors import DataError
from npr_spark.ids import as_int64
from npr_spark.limits import LIST_LENGTH
from npr_spark.serving import spark_batches

ID_TYPES = {"int64": DataType.long, "string": DataType.string}
# Given only its first columns, `spark_udf` fills the rest with NaN, which is no Array to MLflow.
LIST = AnyType()
# MLflow refuses a column of integers that has gaps, so we check those ourselves.
USER_ID_TYPES = {"int64": AnyType(), "string": DataType.string}
EXACT_IN_A_FLOAT = 2**53


def optional_inputs(kinds: Mapping[str, Any]) -> Schema:
    """Return an MLflow schema in which every column is optional."""
    return Schema([ColSpec(kind, name, required=False) for name, kind in kinds.items()])


def length_parameter(default: int) -> ParamSchema:
    """Return the schema of the parameter `k`."""
    return ParamSchema([ParamSpec("k", DataType.long, default)])


def list_length(params: Mapping[str, Any] | None, default: int) -> int:
    """Return the `k` of a request, or raise `DataError` if it is out of range."""
    k = int((params or {}).get("k", default))
    if not 1 <= k <= LIST_LENGTH:
        raise DataError(f"k must be from 1 to {LIST_LENGTH:,}, not {k}")
    return k


def user_ids(rows: pd.DataFrame) -> list[str | None]:
    """Return each row's id as text, or None where it has none."""
    return [_id_text(cell, "user_id") for cell in _exact_cells(rows, "user_id")]


def id_lists(rows: pd.DataFrame, name: str) -> list[list[str] | None]:
    """Return each row's distinct ids as text, less nulls. None where a row has no list."""
    lists: list[list[str] | None] = []
    for cell in _exact_cells(rows, name):
        if isinstance(cell, list | tuple | np.ndarray):
            lists.append(list(dict.fromkeys(filter(None, (_id_text(x, name) for x in cell)))))
        elif pd.isna(cell) is True:
            lists.append(None)
        else:
            raise DataError(f"{name} has to hold lists, not {type(cell).__name__}")
    return lists


def typed_id(text: str | None, kind: pa.DataType, name: str) -> str | int | None:
    """Return an id as the model has its ids: as a number, or as text."""
    if text is None or kind == pa.string():
        return text
    if (number := as_int64(text)) is None:
        raise DataError(
            f"{name} has to hold whole numbers, as the model's ids are, not {text[:40]!r}"
        )
    return number


def lists_in(rows: pd.DataFrame, name: str, kind: pa.DataType) -> pa.ListArray:
    """Return an optional column of lists of `kind`, null where a row has none."""
    cells = list(rows.get(name, [None] * len(rows)))
    if any(isinstance(cell, str) for cell in cells):  # which Arrow would split into letters
        raise DataError(f"{name} has to hold lists, not text")
    try:
        listed = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
        return pa.array(listed, pa.list_(kind), from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"{name} has to hold lists of {kind}: {error}") from error


def _exact_cells(rows: pd.DataFrame, name: str) -> list[Any]:
    """Return a column's cells, from Spark's own batch if pandas has made floats of large ids."""
    cells = rows[name].tolist() if name in rows else [None] * len(rows)
    values = (x for cell in cells for x in (cell if isinstance(cell, np.ndarray) else [cell]))
    if any(map(_is_rounded, values)):
        return spark_batches.original_of(name, cells) or cells
    return cells


def _is_rounded(value: object) -> bool:
    return isinstance(value, float) and abs(value) >= EXACT_IN_A_FLOAT


def _id_text(value: object, name: str) -> str | None:
    if not isinstance(value, str | Real) and value is not None and value is not pd.NA:
        raise DataError(f"{name} has to hold ids, not {type(value).__name__}")
    if pd.isna(value):
        return None
    if _is_rounded(value):
        raise DataError(
            f"{name} holds floats, in which large ids lose digits. Beside missing ids, give them "
            "as text or in a column of dtype Int64."
        )
    # pandas keeps integers that have gaps as floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def grouped(lists: pa.Table, key: str, asked: Array, outputs: Mapping[str, str]) -> pd.DataFrame:
    """Return a row of lists for each `asked` key. `outputs` maps its columns to `lists`'."""
    lists = lists.sort_by([(key, "ascending"), ("rank", "ascending")])
    starts, stops = (np.searchsorted(lists[key], asked, side) for side in ("left", "right"))
    columns = {name: lists[column].to_pylist() for name, column in outputs.items()}
    return pd.DataFrame(
        {
            name: [values[start:stop] for start, stop in zip(starts, stops, strict=True)]
            for name, values in columns.items()
        }
    )
