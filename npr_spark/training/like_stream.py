"""Tuples without negatives, read as sparse matrices of whole users."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array, distinct, indicator, placed, row_of_entries
from npr_spark.ranking.scorer import Users
from npr_spark.training.data import TrainingData
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import Stage

MOST_LIKES_A_USER = 1000


def like_counts(data: TrainingData, stage: Stage) -> Array:
    """Return each item's number of likes in a stage."""
    counts = (np.bincount(c["item"], minlength=data.items) for c in data.tuples(stage))
    return sum(counts, np.zeros(data.items, dtype=np.int64))


def user_buckets(
    data: TrainingData,
    stage: Stage,
    rng: np.random.Generator | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
) -> Iterator[tuple[Array, sparse.csr_array]]:
    """Yield each bucket's user indices, and their likes as a matrix of those users × all items."""
    for chunk in data.tuples(stage, rng, group):
        users, row = distinct(chunk["user"])
        yield users, indicator(row, chunk["item"], (len(users), data.items))


def capped_buckets(
    data: TrainingData,
    stage: Stage,
    rng: np.random.Generator | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
) -> Iterator[sparse.csr_array]:
    """Yield each bucket's likes, with a heavy user's sampled: their pairs grow quadratically.

    Without a generator, every pass gives the same buckets and the same samples.
    """
    sampler = rng or np.random.default_rng(0)
    for _, likes in user_buckets(data, stage, rng, group):
        counts = np.diff(likes.indptr)
        if counts.max() > MOST_LIKES_A_USER:
            likes.data *= (
                sampler.random(likes.nnz) * counts[row_of_entries(likes)] < MOST_LIKES_A_USER
            )
            likes.eliminate_zeros()
        yield likes


def validation_users(data: TrainingData, most: int) -> tuple[Users, sparse.csr_array]:
    """Return at most this many users with their training likes, and their validation likes.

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
            later = chunk["later"][chosen] if "later" in chunk else np.zeros(len(rows))
            matrix += placed(rows, chunk["item"][chosen], later, matrix.shape)
        return matrix

    return Users(data.attributes_of(users), likes("train")), likes("validation")
