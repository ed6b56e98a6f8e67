"""A held-out checkpoint beside the baseline and the previous version's, on the same test likes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Array, listed_among, to_indicator, to_matrix, to_places
from npr_spark.evaluation.comparison import HeldOut, Scores
from npr_spark.models.versions.item_side import ATTRIBUTES, Constraints, ItemSide

POPULAR = "most popular"


@dataclass(frozen=True)
class Checkpoint:
    """A model that has not seen its test likes, with some users."""

    name: str
    items: ItemSide
    rows: pa.Table
    """Its shard rows for the users being scored."""

    def likes(self, *columns: str) -> sparse.csr_array:
        first, *others = (to_indicator(self.rows[c], len(self.items.item_ids)) for c in columns)
        return sum(others, first)

    def knowledge(self) -> dict[str, pa.Array]:
        """Return what it was told of each user, as columns for any model's `recommend`."""
        columns = {
            "liked": self.items.ids_of(to_places(self.rows["likes"], len(self.items.item_ids)))
        }
        # Such a model has no trained vector for a user, and stores their attributes there.
        if self.items.attributes and self.items.scorer.pools_likes:
            values = self.items.attributes.values
            held = sparse.csr_array(to_matrix(self.rows["vector"], len(values))[0])
            columns[ATTRIBUTES] = pa.ListArray.from_arrays(held.indptr, values.take(held.indices))
        return columns


def unseen_likes(
    ours: Checkpoint, previous: Checkpoint | None
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return our test likes that neither checkpoint has seen, and the likes that either has."""
    seen = ours.likes("likes", "validation")
    if previous:
        theirs = previous.items.ids_of(previous.likes("likes", "validation"))
        seen = seen + listed_among(theirs, ours.items.item_ids)
    return (ours.likes("test") > seen).astype(np.float32), seen


@dataclass(frozen=True)
class Scored:
    """Rankers' scores for the same users. Each mapping is by ranker, with ours first."""

    scores: dict[str, Scores]
    shown: dict[str, Array]
    activity: Array

    @classmethod
    def of(cls, ours: Checkpoint, previous: Checkpoint | None, k: int) -> Self | None:
        """Score the users who have a test like that neither has seen. None if there are none.

        Both checkpoints have the same users in the same order, and item ids of one type. Both are
        given our training likes, and choose from our catalog.
        """
        truth, seen = unseen_likes(ours, previous)
        if not len(users := np.flatnonzero(np.diff(truth.indptr))):
            return None
        catalog = ours.items.item_ids
        held_out = HeldOut(ours.items.ids_of(seen[users]), ours.items.ids_of(truth[users]))
        scores, shown = {}, {}

        def score(name: str, items: ItemSide, rows: pa.Table) -> None:
            lists = items.recommend(rows.append_column("exclude", held_out.known), k)
            scores[name] = held_out.scores(lists, k)
            shown[name] = np.asarray(pc.index_in(lists["item_id"], catalog))

        knowledge = ours.knowledge()
        for each in filter(None, (ours, previous)):
            rows = each.rows
            for name, column in knowledge.items():
                rows = rows.append_column(name, column)
            in_catalog = np.array(pc.is_in(each.items.item_ids, catalog), dtype=bool)
            score(each.name, replace(each.items, rules=Constraints(in_catalog)), rows.take(users))
        strangers = ours.rows.take(pa.nulls(len(users), pa.int32()))
        score(POPULAR, ours.items, strangers)
        shown["the held-out likes"] = truth.indices
        return cls(scores, shown, np.diff(ours.likes("likes").indptr)[users])
