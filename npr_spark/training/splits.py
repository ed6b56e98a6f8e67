"""The parts of the split, and which of them each stage of training sees."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import placed

Stage = Literal["train", "validation", "final"]

LIKES_PER_BUCKET = 100_000
PARTS = ("train", "validation", "test")
POSITIVES: dict[Stage, Sequence[str]] = {
    "train": ["train"],
    "validation": ["validation"],
    "final": PARTS,
}
# A stage's negatives avoid these likes. Avoiding later ones too would leak them.
KNOWN: dict[Stage, Sequence[str]] = POSITIVES | {"validation": ["train", "validation"]}


class Bucket:
    """One bucket of the split, as matrices with a row for each of its users, by index."""

    def __init__(self, split: pa.Table, items: int) -> None:
        self.split, self.items = split, items
        self.users, self.first_row, self.rows = np.unique(
            split["user"], return_index=True, return_inverse=True
        )

    def user_ids(self) -> pa.ChunkedArray:
        """Return the id of each row's user."""
        return self.split["user_id"].take(self.first_row)

    def likes(self, parts: Sequence[str]) -> sparse.csr_array:
        """Return the likes in some parts of the split, as its users × all items."""
        chosen = np.asarray(pc.is_in(self.split["split"], pa.array(parts)), dtype=bool)
        items = np.asarray(self.split["item"])[chosen]
        ordered = "later" in self.split.column_names
        later = np.asarray(self.split["later"])[chosen] if ordered else np.zeros(len(items))
        return placed(self.rows[chosen], items, later, (len(self.users), self.items))
