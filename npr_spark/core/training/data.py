"""What training reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.core.training.splits import Stage

Chunk = Mapping[str, Array]


@dataclass(frozen=True)
class TrainingData:
    users: int
    """One more than the highest user index."""
    items: int
    contexts: Mapping[str, Array]
    """A row for each item, zero where the item lacks that context."""
    tuples: Callable[[Stage, np.random.Generator | None], Iterator[Chunk]]
    """One pass over a stage's tuples, in chunks: in a random order if given a generator."""
