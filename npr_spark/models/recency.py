"""Recency: a user's latest likes say more about their next ones.

A value in a matrix of likes is that like's place among the user's, counting back from the latest.
Places are all equal where the order is not known.
"""

import math

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import row_of_entries

HALF_LIVES = (math.inf, 32.0, 8.0, 2.0)  # in likes, since users' paces differ so widely
OLDEST_WEIGHT = 0.1


def weighed_by_recency(likes: sparse.csr_array, half_life: float) -> sparse.csr_array:
    """The same likes, with the latest at one."""
    weights = np.ones(likes.nnz, dtype=np.float32)
    if math.isfinite(half_life):
        latest = np.minimum.reduceat(np.r_[likes.data, np.inf], likes.indptr[:-1])
        halvings = (likes.data - latest[row_of_entries(likes)]) / half_life
        weights[:] = OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * 0.5**halvings
    return sparse.csr_array((weights, likes.indices, likes.indptr), likes.shape)
