"""What training reads, and where it saves its progress."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Array, indicator, listed_among
from npr_spark.training.checkpoints import Checkpoints
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import PARTS, POSITIVES, Bucket, Stage

Chunk = Mapping[str, Array]
"""Columns of tuples: `user` and `item`, with `negative`, or with `part` and perhaps `later`."""


@dataclass(frozen=True)
class UserAttributes:
    """Which users have which attribute values, such as `country=FR`."""

    values: pa.Array
    held: sparse.csr_array
    """User indices × values."""

    @classmethod
    def of(cls, rows: pa.Table, users: int) -> Self | None:
        """Return the attributes in rows of `user` and `attributes`, or None if there are none."""
        if not len(values := pc.list_flatten(rows["attributes"]).drop_null().unique().sort()):
            return None
        held, user = listed_among(rows["attributes"], values).tocoo(), np.asarray(rows["user"])
        return cls(values, indicator(user[held.row], held.col, (users, len(values))))


@dataclass(frozen=True)
class TrainingData:
    """What a model is fitted on. The tuples and the split are streamed, a bucket at a time."""

    users: int
    """One more than the highest user index. A user's bucket is their index modulo `buckets`."""
    item_ids: pa.Array
    buckets: int
    bucket: Callable[[int], Bucket]
    """Reads one bucket of the split."""
    sizes: Mapping[str, int]
    """Each stage's likes and users, as `train_likes` and `train_users`."""
    contexts: Mapping[str, Array]
    """By name, items × width, with zeros where an item lacks the context."""
    files: Mapping[Stage, Sequence[tuple[int, Any]]]
    """Each stage's files of tuples, beside their buckets."""
    read: Callable[[Sequence[Any]], Iterator[Chunk]] = iter
    """By default, the files are chunks in memory."""
    attributes: UserAttributes | None = None
    checkpoints: Checkpoints | None = None

    @property
    def items(self) -> int:
        return len(self.item_ids)

    def own_buckets(self, group: ProcessGroup = SINGLE_PROCESS) -> Iterator[tuple[int, Bucket]]:
        """Yield this process's buckets of the split, with their numbers."""
        return ((n, self.bucket(n)) for n in range(self.buckets) if group.owns(n))

    def attributes_of(self, users: Array) -> Array:
        """Return a row for each user, with a one for each attribute value that they have."""
        if not self.attributes:
            return np.empty((len(users), 0), dtype=np.float32)
        return self.attributes.held[users].toarray()

    def tuples(
        self,
        stage: Stage,
        rng: np.random.Generator | None = None,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> Iterator[Chunk]:
        """Yield a process's share of a stage's tuples, in a random order if given a generator."""
        files = [file for bucket, file in self.files[stage] if group.owns(bucket)]
        chunks = self.read([files[i] for i in rng.permutation(len(files))] if rng else files)
        wanted = (_of_stage(chunk, stage) for chunk in chunks)
        return (chunk for chunk in wanted if len(chunk["user"]))


def _of_stage(chunk: Chunk, stage: Stage) -> Chunk:
    """Return the tuples whose part of the split a stage learns from."""
    if "part" not in chunk:
        return chunk
    wanted = np.isin(PARTS, POSITIVES[stage])[chunk["part"]]
    return {name: column[wanted] for name, column in chunk.items()}
