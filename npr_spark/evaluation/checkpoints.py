"""Scoring a held-out checkpoint beside the baseline and an earlier checkpoint."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import listed_among, to_indicator, to_matrix, to_places
from npr_spark.evaluation.scores import BASELINE, Scores
from npr_spark.models.versions.item_side import ATTRIBUTES, Constraints, ItemSide


@dataclass(frozen=True)
class Checkpoint:
    """A model that has not seen its test likes, with the shard rows of some users."""

    name: str
    items: ItemSide
    rows: pa.Table

    def likes(self, *columns: str) -> sparse.csr_array:
        """Return the users' likes in some of `likes`, `validation` and `test`: users × items."""
        first, *others = (to_indicator(self.rows[c], len(self.items.item_ids)) for c in columns)
        return sum(others, first)

    def user_inputs(self) -> dict[str, pa.Array]:
        """Return the likes and attributes that it trained on, as columns for any `recommend`."""
        likes = to_places(self.rows["likes"], len(self.items.item_ids))
        columns = {"liked": self.items.ids_of(likes)}
        # Such a model has no trained vector for a user, and stores their attributes there.
        if self.items.attributes and self.items.scorer.folds_in:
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


def score_checkpoints(ours: Checkpoint, previous: Checkpoint | None, k: int) -> Scores:
    """Score our checkpoint, the previous one and the baseline, on test likes that neither has seen.

    Both have the same users in the same order, each with such a like, and item ids of one type.
    Both are given our training likes, and choose from our catalog.
    """
    truth, seen = unseen_likes(ours, previous)
    known = ours.items.ids_of(seen)
    inputs = ours.user_inputs() | {"exclude": known}
    lists = {}
    for each in filter(None, (ours, previous)):
        in_catalog = np.array(pc.is_in(each.items.item_ids, ours.items.item_ids), dtype=bool)
        rows = pa.table({"vector": each.rows["vector"], "likes": each.rows["likes"], **inputs})
        lists[each.name] = replace(each.items, rules=Constraints(in_catalog)).recommend(rows, k)
    lists[BASELINE] = baseline_lists(ours.items, known, k)
    users = {
        "user_id": ours.rows["user_id"],
        "activity": pc.list_value_length(ours.rows["likes"]),
        "known": known,
        "truth": ours.items.ids_of(truth),
    }
    return Scores.of(pa.table(users), lists, k)


def baseline_lists(items: ItemSide, known: pa.Array, k: int) -> pa.Table:
    """Return what a model lists for a user whom it does not know, less each user's known likes."""
    return lists_by_vector(items, pa.nulls(len(known)), known, k)


def lists_by_vector(items: ItemSide, vectors: pa.Array, known: pa.Array, k: int) -> pa.Table:
    """Return lists for users' vectors, less their known likes. A null one gets the baseline."""
    rows = {
        "vector": vectors.cast(pa.list_(pa.float32())),
        "likes": pa.nulls(len(known), pa.list_(pa.int32())),
        "exclude": known,
    }
    return items.recommend(pa.table(rows), k)
