"""What training reads, and where it saves its progress."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.models.attributes import UserAttributes
from npr_spark.training.checkpoints import Checkpoints
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import PARTS, POSITIVES, Stage

Chunk = Mapping[str, Array]


@dataclass(frozen=True)
class TrainingData:
    users: int
    """One more than the highest user index."""
    items: int
    buckets: int
    contexts: Mapping[str, Array]
    """A row for each item, zero where the item lacks that context."""
    files: Mapping[Stage, Sequence[tuple[int, Any]]]
    """Each stage's files of tuples, beside their buckets."""
    read: Callable[[Sequence[Any]], Iterator[Chunk]] = iter
    """By default, the files are chunks in memory."""
    attributes: UserAttributes | None = None
    checkpoints: Checkpoints | None = None

    def attributes_of(self, users: Array) -> Array:
        """A row for each user, with a one for each attribute value that they have."""
        if not self.attributes:
            return np.empty((len(users), 0), dtype=np.float32)
        return self.attributes.held[users].toarray()

    def tuples(
        self,
        stage: Stage,
        rng: np.random.Generator | None = None,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> Iterator[Chunk]:
        """One pass over a member's share of a stage: in a random order if given a generator."""
        files = [file for bucket, file in self.files[stage] if group.owns(bucket)]
        chunks = self.read([files[i] for i in rng.permutation(len(files))] if rng else files)
        return (rows for chunk in chunks if len((rows := _of_stage(chunk, stage))["user"]))


def _of_stage(chunk: Chunk, stage: Stage) -> Chunk:
    """Tuples that name their part of the split serve every stage that learns from it."""
    if "part" not in chunk:
        return chunk
    wanted = np.isin(PARTS, POSITIVES[stage])[chunk["part"]]
    return {name: column[wanted] for name, column in chunk.items()}
