"""Checked access to the columns of the tables that callers hand in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.errors import DataError
from npr_spark.products.matrices import Indices

TEXTS = pa.list_(pa.string())


def id_column(table: pa.Table, name: str) -> pa.Array:
    """Return a column of ids of any type, or raise `DataError` if it has nulls."""
    if missing := table[name].null_count:
        raise DataError(f"{name} is empty in {missing} of {len(table)} rows")
    return table[name].combine_chunks()


def optional_column(table: pa.Table, name: str, kind: pa.DataType) -> pa.Array:
    """Return a column cast to `kind`, all null if the table lacks it."""
    if name not in table.column_names:
        return pa.nulls(len(table), kind)
    try:
        return table[name].cast(kind).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise DataError(f"{name} must be {kind}, but is {table[name].type}: {error}") from error


def texts(table: pa.Table, name: str) -> list[str]:
    """Return a column of text, with "" for nulls, and for all rows if the table lacks it."""
    return list(optional_column(table, name, pa.string()).fill_null("").to_pylist())


def flat_texts(table: pa.Table, name: str) -> tuple[Indices, pa.Array]:
    """Return the row and the value of every text in a column of lists or of single texts."""
    if name in table.column_names and pa.types.is_nested(table[name].type):
        lists = optional_column(table, name, TEXTS)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        return np.repeat(np.arange(len(table)), lengths), lists.flatten().fill_null("")
    return np.arange(len(table)), optional_column(table, name, pa.string()).fill_null("")


def text_lists(table: pa.Table, *names: str) -> list[list[str]]:
    """Return each row's texts in these columns."""
    lists: list[list[str]] = [[] for _ in range(len(table))]
    for name in names:
        rows, values = flat_texts(table, name)
        for row, text in zip(rows, values.to_pylist(), strict=True):
            lists[row].append(text)
    return lists
