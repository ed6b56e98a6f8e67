"""Tuples without negatives, read as sparse matrices of whole users."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array, distinct, indicator, row_of_entries
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.splits import Stage
from npr_spark.core.training.team import ALONE, Team

MOST_LIKES_A_USER = 1000


def like_counts(data: TrainingData, stage: Stage) -> Array:
    counts = (np.bincount(c["item"], minlength=data.items) for c in data.tuples(stage))
    return sum(counts, np.zeros(data.items, dtype=np.int64))


def capped_buckets(
    data: TrainingData, stage: Stage, rng: np.random.Generator | None = None, team: Team = ALONE
) -> Iterator[sparse.csr_array]:
    """Each bucket's likes, with a heavy user's cut to a sample: their pairs grow quadratically.

    Without a generator, every pass gives the same buckets and the same samples.
    """
    sampler = rng or np.random.default_rng(0)
    for chunk in data.tuples(stage, rng, team):
        users, row = distinct(chunk["user"])
        likes = indicator(row, chunk["item"], (len(users), data.items))
        counts = np.diff(likes.indptr)
        if counts.max() > MOST_LIKES_A_USER:
            likes.data *= (
                sampler.random(likes.nnz) * counts[row_of_entries(likes)] < MOST_LIKES_A_USER
            )
            likes.eliminate_zeros()
        yield likes


def validation_users(data: TrainingData, most: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The training likes and the validation likes of at most this many users who have the latter.

    User indices follow a hash, so the lowest are a random sample.
    """
    users = np.empty(0, dtype=np.int64)
    for chunk in data.tuples("validation"):
        users = np.union1d(users, chunk["user"])[:most]

    def likes(stage: Stage) -> sparse.csr_array:
        matrix = sparse.csr_array((len(users), data.items), dtype=np.float32)
        for chunk in data.tuples(stage):
            chosen = np.isin(chunk["user"], users)
            rows = np.searchsorted(users, chunk["user"][chosen])
            matrix += indicator(rows, chunk["item"][chosen], matrix.shape)
        return matrix

    return likes("train"), likes("validation")
