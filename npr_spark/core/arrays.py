"""Conversions between Arrow columns and the arrays that the models work on."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.errors import DataError

Array = np.ndarray[Any, Any]
Column: TypeAlias = pa.Array | pa.ChunkedArray


def to_table(given: Any, name: str, required: Sequence[str] = ()) -> pa.Table:
    """Return a caller's pandas or Arrow table as Arrow, or raise `DataError` with its `name`."""
    if not hasattr(given, "columns"):
        raise DataError(f"{name} has to be a pandas or Arrow table, not {type(given).__name__}")
    try:
        table = pa.table(given)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} cannot be read: {error}") from None
    if missing := [column for column in required if column not in table.column_names]:
        raise DataError(f"{name} has no {missing[0]} column. It has {table.column_names}.")
    return table


def to_matrix(column: Column, width: int) -> tuple[Array, Array]:
    """Return a column of equally long lists as a matrix, zero for nulls, and which are not null."""
    present = np.array(column.is_valid(), dtype=bool)
    matrix = np.zeros((len(column), width), dtype=np.float32)
    matrix[present] = np.asarray(pc.list_flatten(column)).reshape(present.sum(), width)
    return matrix, present


def from_matrix(matrix: Array, present: Array | None = None) -> pa.ListArray:
    """Return a matrix as a column of lists, null where `present` is false."""
    present = np.ones(len(matrix), dtype=bool) if present is None else present
    offsets = np.r_[0, np.cumsum(present)] * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix[present].ravel(), mask=pa.array(~present))


def indicator(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a sparse matrix with a one at each of the given places, however often it is given."""
    matrix = sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape)
    matrix.data[:] = 1
    return matrix


def to_indicator(column: Column, width: int) -> sparse.csr_array:
    """Return a column of index lists as a sparse matrix of ones."""
    rows, columns = np.asarray(pc.list_parent_indices(column)), np.asarray(pc.list_flatten(column))
    return indicator(rows, columns, (len(column), width))


def placed(rows: Array, columns: Array, later: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return distinct likes as a matrix of their places: one more than how many are `later`."""
    return sparse.csr_array((later.astype(np.float32) + 1, (rows, columns)), shape)


def to_places(column: Column, width: int) -> sparse.csr_array:
    """Return a column of index lists as a sparse matrix of their places in each list, from 1."""
    rows, columns = np.asarray(pc.list_parent_indices(column)), np.asarray(pc.list_flatten(column))
    return placed(
        rows, columns, np.arange(len(rows)) - rows.searchsorted(rows), (len(column), width)
    )


def from_places(matrix: sparse.csr_array) -> pa.ListArray:
    """Return each row's column indices in the order of its values, as a column of lists."""
    order = np.lexsort((matrix.data, row_of_entries(matrix)))
    return pa.ListArray.from_arrays(matrix.indptr, matrix.indices[order].astype(np.int32))


def listed_among(column: Column, values: pa.Array) -> sparse.csr_array:
    """Return which of a column's lists hold which values, as a sparse matrix of ones."""
    return indicator(*_found_among(column, values), (len(column), len(values)))


def places_among(column: Column, values: pa.Array) -> sparse.csr_array:
    """Return `listed_among` for lists without repeats, with each value's place, from 1."""
    rows, places = _found_among(column, values)
    later = np.arange(len(rows)) - rows.searchsorted(rows)
    return placed(rows, places, later, (len(column), len(values)))


def _found_among(column: Column, values: pa.Array) -> tuple[Array, Array]:
    places = np.asarray(pc.index_in(pc.list_flatten(column), values).fill_null(-1))
    return np.asarray(pc.list_parent_indices(column))[places >= 0], places[places >= 0]


def row_of_entries(matrix: sparse.csr_array) -> Array:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_at(matrix: sparse.csr_array, columns: Array) -> Array:
    """Return the entries in a few columns of each row."""
    if not columns.size:
        return np.zeros(columns.shape, dtype=matrix.dtype)
    rows = np.arange(len(columns)).repeat(columns.shape[1])
    return matrix[rows, columns.ravel()].reshape(columns.shape)


def padded_rows(matrix: sparse.csr_array, width: int) -> tuple[Array, Array]:
    """Return each row's columns and values, filled up with zeros. No row may have more entries."""
    used = np.arange(width) < np.diff(matrix.indptr)[:, None]
    columns, values = np.zeros(used.shape, np.int32), np.zeros(used.shape, np.float32)
    columns[used], values[used] = matrix.indices, matrix.data
    return columns, values


def distinct(numbers: Array) -> tuple[Array, Array]:
    """Return the distinct numbers as they first appear, and each number's place among them."""
    encoded = pa.array(numbers).dictionary_encode()  # it hashes, where NumPy would sort
    return np.array(encoded.dictionary, np.int64), np.array(encoded.indices, np.int64)


def unit_rows(matrix: Array) -> Array:
    """Return each row scaled to length one. Zero rows stay zero."""
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)


def place_in_group(groups: Array) -> Array:
    """Return, for each entry, the number of earlier entries in its group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def top_entries(rows: Array, columns: Array, values: Array, count: int) -> tuple[Array, Array]:
    """Return the positions of each row's `count` largest entries, and their ranks from 1.

    They are ordered by row, then by rank. Values are compared as float32, and a tie goes to the
    lower column.
    """
    # One integer holds the row and, below it, the value's bits turned into its order.
    bits = (0 - values.astype(np.float32)).view(np.int32)  # never -0.0
    keys = (rows.astype(np.int64) << 32) + (bits ^ (bits >> 31 & 0x7FFFFFFF))
    order = keys.argsort()
    if not np.diff(keys[order]).all():  # a sort by two keys takes three times as long
        order = np.lexsort((columns, keys))
    lengths = np.bincount(rows)
    ranks = np.arange(1, len(rows) + 1) - (lengths.cumsum() - lengths)[rows[order]]
    return order[ranks <= count], ranks[ranks <= count]


def largest_in_rows(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Return the matrix with only the `count` largest stored entries of each row."""
    rows = row_of_entries(matrix)
    kept, _ = top_entries(rows, matrix.indices, matrix.data, count)
    return sparse.csr_array((matrix.data[kept], (rows[kept], matrix.indices[kept])), matrix.shape)
