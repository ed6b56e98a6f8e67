"""The paper's rule for drawing training tuples (§6.2)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array, row_of_entries
from npr_spark.training.data import Chunk, TrainingData
from npr_spark.training.splits import KNOWN, POSITIVES, Bucket, Stage

TUPLES_PER_CHUNK = 250_000  # a chunk is a file, and what the reader holds at once
BUCKETS_KEPT_DRAWN = 4


@dataclass(frozen=True)
class TupleRule:
    """How many tuples are drawn, and with which seed."""

    sizes: Mapping[str, int]
    """Each stage's likes and users, as `train_likes` and `train_users`."""
    draws_per_like: float
    negatives: int
    seed: int

    def tuples(self, number: int, bucket: Bucket, stage: Stage) -> dict[str, Array]:
        """Return a bucket's tuples for a stage, from a stream of random numbers of their own."""
        likes_per_user = self.sizes[f"{stage}_likes"] / max(self.sizes[f"{stage}_users"], 1)
        row, item, negative = draw_tuples(
            bucket.likes(POSITIVES[stage]),
            bucket.likes(KNOWN[stage]),
            self.draws_per_like * likes_per_user,
            self.negatives,
            np.random.default_rng([self.seed, number, list(POSITIVES).index(stage)]),
        )
        columns = {"user": bucket.users[row], "item": item, "negative": negative}
        return {name: column.astype(np.int32) for name, column in columns.items()}


def with_drawn_tuples(
    data: TrainingData, draws_per_like: float, negatives: int, seed: int
) -> TrainingData:
    """Return the data with the paper's tuples, drawn a bucket at a time as `sample` would."""
    rule = TupleRule(data.sizes, draws_per_like, negatives, seed)

    @lru_cache(BUCKETS_KEPT_DRAWN)
    def drawn(number: int, stage: Stage) -> Chunk:
        return rule.tuples(number, data.bucket(number), stage)

    def read(files: Sequence[tuple[int, Stage]]) -> Iterator[Chunk]:
        for tuples in (drawn(*file) for file in files):
            for first in range(0, len(tuples["user"]), TUPLES_PER_CHUNK):
                yield {name: x[first : first + TUPLES_PER_CHUNK] for name, x in tuples.items()}

    files = {
        stage: [(n, (n, stage)) for n in range(data.buckets) if data.sizes[f"{stage}_likes"]]
        for stage in POSITIVES
    }
    return replace(data, files=files, read=read)


def draw_tuples(
    positives: sparse.csr_array,
    liked: sparse.csr_array,
    draws_per_user: float,
    negatives: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """Return the rows, items and negatives of some draws.

    A draw is a uniform user, one of their `positives`, and `negatives` uniform items that are not
    among their `liked`.
    """
    catalog = liked.shape[1]
    choices, unliked = np.diff(positives.indptr), catalog - np.diff(liked.indptr)
    eligible = np.flatnonzero((choices > 0) & (unliked > 0))
    rows = rng.choice(eligible, round(draws_per_user * len(eligible)))
    items = positives.indices[positives.indptr[rows] + rng.integers(choices[rows])]
    rows, items = rows.repeat(negatives), items.repeat(negatives)
    return rows, items, _nth_unliked(liked, rows, rng.integers(unliked[rows]))


def _nth_unliked(liked: sparse.csr_array, rows: Array, nth: Array) -> Array:
    """Return each row's nth item that it does not like. Counting past likes needs no retries."""
    catalog, owner = liked.shape[1], row_of_entries(liked)
    unliked_before = liked.sorted_indices().indices - (np.arange(liked.nnz) - liked.indptr[owner])
    passed = np.searchsorted(owner * catalog + unliked_before, rows * catalog + nth, side="right")
    return nth + passed - liked.indptr[rows]
