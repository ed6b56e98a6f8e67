"""The strongest entries of a sparse matrix product, without holding the rest."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Return a function that Numba compiles on first use, and caches on disk if it may."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # a read-only install with no home folder
        return numba.njit(function, nogil=True)


def strongest_products(
    left: sparse.csr_array, right: sparse.csr_array, most: int
) -> sparse.csr_array:
    """Return at most this many of the largest entries in each row of `left @ right`, in no order.

    No entry of either matrix may be negative.
    """
    reach = np.r_[0, np.cumsum(right.indptr[left.indices + 1] - right.indptr[left.indices])]
    room = np.minimum(np.diff(reach[left.indptr]), min(most, right.shape[1])).sum()
    starts = np.zeros(len(left.indptr), dtype=np.int64)
    columns, values = np.empty(room, dtype=np.int32), np.empty(room, dtype=np.float32)
    # Scratch arrays are made here, since Numba takes longer to compile their making than the loop.
    totals, found = np.zeros((2, right.shape[1]), dtype=np.float32)
    scratch = totals, found, found.view(np.int32), np.empty(len(totals) + 1, dtype=np.uint32)
    _multiply(*_parts(left), *_parts(right), most, *scratch, starts, columns, values)
    used = slice(starts[-1])
    return with_short_indices(values[used], columns[used], starts, right.shape[1])


def with_short_indices(
    values: Array, columns: Array, starts: Array, width: int
) -> sparse.csr_array:
    """Return a CSR matrix with 32-bit indices if they fit. SciPy would copy them into 64."""
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    columns = columns.astype(starts.dtype, copy=False)
    return sparse.csr_array((values, columns, starts), (len(starts) - 1, width))


def _parts(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    """Return a matrix's arrays in the one set of types that the kernel is compiled for."""
    return (
        matrix.indptr.astype(np.int32, copy=False).view(np.uint32),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


@compiled
def _multiply(
    left_starts: Array,
    left_columns: Array,
    left_values: Array,
    right_starts: Array,
    right_columns: Array,
    right_values: Array,
    most: int,
    totals: Array,
    found: Array,
    found_bits: Array,
    touched: Array,
    starts: Array,
    columns: Array,
    values: Array,
) -> None:
    kept = 0
    for row in range(len(left_starts) - 1):
        count = 0
        for entry in range(left_starts[row], left_starts[row + 1]):
            middle, weight = left_columns[entry], left_values[entry]
            for other in range(right_starts[middle], right_starts[middle + 1]):
                column, term = right_columns[other], weight * right_values[other]
                touched[count] = column
                count += (totals[column] == 0) & (term > 0)  # a branch here would be a coin toss
                totals[column] += term
        for at in range(count):
            found[at] = totals[touched[at]]
            totals[touched[at]] = 0
        bits = found_bits[:count]  # positive floats are in the order of their bits
        cutoff, ties = _cutoff(bits, most)
        for at in range(count):
            if bits[at] > cutoff or (bits[at] == cutoff and ties > 0):
                ties -= bits[at] == cutoff
                columns[kept], values[kept] = touched[at], found[at]
                kept += 1
        starts[row + 1] = kept


@compiled
def _cutoff(numbers: Array, most: int) -> tuple[int, int]:
    """Return a cutoff, and how many equal to it, that with those above make the `most` largest.

    Bisection counts with vector instructions, and so beats a partition.
    """
    low, high, above_high = -1, 2**31 - 1, 0
    while len(numbers) > most and above_high < most and high - low > 1:
        middle, above = np.int32((low + high) // 2), np.int32(0)
        for at in range(len(numbers)):
            above = np.int32(above + (numbers[at] > middle))
        if above > most:
            low = int(middle)
        else:
            high, above_high = int(middle), int(above)
    return (high, most - above_high) if len(numbers) > most else (0, 0)
