"""Grouped and row-wise arithmetic that NumPy and SciPy lack."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from npr_spark.core.arrays import indicator, row_of_entries

Indices = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def batches(count: int, size: int) -> Iterator[slice]:
    """Yield the slices that cut `count` things into batches."""
    return (slice(start, start + size) for start in range(0, count, size))


def group_totals(groups: Indices, values: Floats) -> Floats:
    """Return, for each value, the sum of all values in its group."""
    _, group = np.unique(groups, return_inverse=True)
    return np.bincount(group, values).astype(np.float64)[group]


def entries(matrix: sparse.csr_array) -> tuple[Indices, Indices, Floats]:
    """Return the rows, columns and values that a matrix stores."""
    return row_of_entries(matrix), matrix.indices.astype(np.int64), matrix.data


def from_entries(
    rows: Indices, columns: Indices, values: Floats | float, shape: tuple[int, ...]
) -> sparse.csr_array:
    """Return the matrix of these entries. Those in one place add up."""
    data = np.broadcast_to(values, len(rows)).astype(np.float32)
    matrix = sparse.csr_array((data, (rows, columns)), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def membership(groups: Indices, count: int) -> sparse.csr_array:
    """Return entries x groups, with 1 for the group of each entry."""
    return indicator(np.arange(len(groups)), groups, (len(groups), count))


def sum_rows(matrix: sparse.csr_array, groups: Indices, count: int) -> sparse.csr_array:
    """Return groups x columns: the sum of the rows in each group."""
    return membership(groups, count).T.tocsr() @ matrix


def look_up(matrix: sparse.csr_array, rows: Indices, columns: Indices) -> Floats:
    """Return the values at these places. Asked for none, SciPy would return a matrix."""
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)


def divide_rows(matrix: sparse.csr_array, divisors: Floats) -> sparse.csr_array:
    """Return each row over its divisor, or zeros where that is zero."""
    rows, columns, values = entries(matrix)
    return from_entries(rows, columns, values * reciprocal(divisors)[rows], matrix.shape)


def reciprocal(values: Floats) -> Floats:
    """Return 1 / x, and 0 where x is 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values != 0)


def row_maxima(matrix: sparse.csr_array) -> Floats:
    """Return the largest entry of each row of a matrix with no negative entry."""
    rows, _, values = entries(matrix)
    maxima = np.zeros(matrix.shape[0], values.dtype)
    np.maximum.at(maxima, rows, values)
    return maxima
