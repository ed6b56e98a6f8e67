"""A held-out checkpoint beside the baseline and the previous version's, on the same test likes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Array, listed_among, to_indicator
from npr_spark.core.studies.comparison import HeldOut, Scores
from npr_spark.core.versions.item_side import ItemSide

POPULAR = "most popular"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    items: ItemSide
    rows: pa.Table
    """Its shard rows for the users being scored."""

    def likes(self, *columns: str) -> sparse.csr_array:
        first, *others = (to_indicator(self.rows[c], len(self.items.item_ids)) for c in columns)
        return sum(others, first)

    def ids(self, likes: sparse.csr_array) -> pa.ListArray:
        return pa.ListArray.from_arrays(likes.indptr, self.items.item_ids.take(likes.indices))


@dataclass(frozen=True)
class Scored:
    """Each mapping is by ranker."""

    scores: dict[str, Scores]
    shown: dict[str, Array]
    activity: Array

    @classmethod
    def of(cls, ours: Checkpoint, previous: Checkpoint | None, k: int) -> Self | None:
        """A like that either checkpoint has seen is no test like. None if there are none."""
        catalog, known = ours.items.item_ids, ours.likes("likes", "validation")
        if previous:
            known = known + listed_among(
                previous.ids(previous.likes("likes", "validation")), catalog
            )
        truth = (ours.likes("test") > known).astype(np.float32)
        if not len(users := np.flatnonzero(np.diff(truth.indptr))):
            return None
        held_out = HeldOut(ours.ids(known[users]), ours.ids(truth[users]))
        nobody = pa.nulls(len(ours.rows), pa.int32())
        strangers = Checkpoint(POPULAR, ours.items, ours.rows.take(nobody))
        scores, shown = {}, {}
        for each in filter(None, (ours, previous, strangers)):
            rows = each.rows.take(users).append_column("exclude", held_out.known)
            lists = each.items.recommend(rows, k)
            scores[each.name] = held_out.scores(lists, k)
            shown[each.name] = np.asarray(pc.index_in(lists["item_id"], catalog).drop_null())
        shown["the held-out likes"] = truth.indices
        return cls(scores, shown, np.diff(ours.likes("likes").indptr)[users])
