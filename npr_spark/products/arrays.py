"""Grouped and row-wise arithmetic that NumPy and SciPy lack."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from npr_spark.core.arrays import indicator, row_of_entries

Indices = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]


def weighted_counts(groups: Indices, values: Floats) -> Floats:
    """The sum of the values in each of the groups 0, 1, 2, ..."""
    return np.bincount(groups, values).astype(np.float64, copy=False)


def group_totals(groups: Indices, values: Floats) -> Floats:
    """For each value, the sum of all values in its group."""
    _, group = np.unique(groups, return_inverse=True)
    return weighted_counts(group, values)[group]


def place_in_group(groups: Indices) -> Indices:
    """For each entry, the number of earlier entries in its group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def spans(starts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    """Every index of every range, after the number of the range that it is in."""
    lengths = stops - starts
    span = np.repeat(np.arange(len(starts)), lengths)
    return span, np.arange(len(span)) + (stops - lengths.cumsum())[span]


def entries(matrix: sparse.csr_array) -> tuple[Indices, Indices, Floats]:
    """The rows, columns and values that a matrix stores."""
    return row_of_entries(matrix), matrix.indices.astype(np.int64), matrix.data


def from_entries(
    rows: Indices, columns: Indices, values: Floats | float, shape: tuple[int, ...]
) -> sparse.csr_array:
    """The matrix of these entries. Those in one place add up."""
    data = np.broadcast_to(values, len(rows)).astype(np.float32)
    matrix = sparse.csr_array((data, (rows, columns)), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def membership(groups: Indices, count: int) -> sparse.csr_array:
    """Entries x groups: 1 for the group of each entry."""
    return indicator(np.arange(len(groups)), groups, (len(groups), count))


def sum_rows(matrix: sparse.csr_array, groups: Indices, count: int) -> sparse.csr_array:
    """Groups x columns: the sum of the rows in each group."""
    return membership(groups, count).T.tocsr() @ matrix


def look_up(matrix: sparse.csr_array, rows: Indices, columns: Indices) -> Floats:
    # Asked for no places, SciPy answers with a sparse matrix.
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)


def divide_rows(matrix: sparse.csr_array, divisors: Floats) -> sparse.csr_array:
    """A row whose divisor is zero becomes zero."""
    rows, columns, values = entries(matrix)
    return from_entries(rows, columns, values * reciprocal(divisors)[rows], matrix.shape)


def reciprocal(values: Floats) -> Floats:
    """1 / x, and 0 where x is 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values != 0)


def row_maxima(matrix: sparse.csr_array) -> Floats:
    """Of a matrix with no negative entry."""
    rows, _, values = entries(matrix)
    maxima = np.zeros(matrix.shape[0], values.dtype)
    np.maximum.at(maxima, rows, values)
    return maxima


def largest_in_rows(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Only the `count` largest entries of each row; ties go to the first column."""
    rows, columns, values = entries(matrix)
    order = np.lexsort((columns, -values))
    kept = order[place_in_group(rows[order]) < count]
    return from_entries(rows[kept], columns[kept], values[kept], matrix.shape)
