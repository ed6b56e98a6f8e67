"""The evaluator: several rankers' lists for the same users, against the same held-out likes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.core.arrays import Array, Column, listed_among, places_among
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.metrics import f1, per_user

BASELINE = "most popular"
"""The name of the ranker that gives everyone the list of a user with no likes."""

TEXT_IDS = pa.list_(pa.string())

UserMetrics = Mapping[str, Array]
"""Each metric's value for each user."""


@dataclass(frozen=True)
class Scores:
    """Each user's lists and held-out likes, from which the metrics at any k follow."""

    table: pa.Table
    """`user_id`, `activity` (their number of known likes), `truth`, and `lists`, which has a field
    for each ranker, ours first. Item ids are text."""

    @classmethod
    def of(cls, users: pa.Table, lists: Mapping[str, pa.Table], k: int) -> Self:
        """Return the scores of the first k items of each ranker's lists.

        `users` has `user_id`, `activity`, and lists of item ids in `known` and `truth`.
        Each table of `lists` has `rank`, `item_id`, and `row`, the user's place in `users`.
        Known likes and repeats give up their places in a list.
        """
        kept = [_unseen_items(each, users["known"], k) for each in lists.values()]
        columns = {
            "user_id": users["user_id"],
            "activity": users["activity"],
            "truth": users["truth"].cast(TEXT_IDS),
            "lists": pa.StructArray.from_arrays(kept, list(lists)),
        }
        return cls(pa.table(columns))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def rankers(self) -> list[str]:
        """The rankers' names, ours first."""
        return [field.name for field in self.table["lists"].type]

    def metrics(self, ranker: str, k: int) -> UserMetrics:
        """Return each user's precision, recall, ndcg, map and hit_rate at k."""
        lists, truth = self._lists(ranker, k), self.table["truth"]
        ids = pa.concat_arrays([pc.list_flatten(each).unique() for each in (lists, truth)]).unique()
        entries = places_among(lists, ids).tocoo()
        user, rank = entries.row.astype(np.int64), entries.data.astype(np.int64)
        return per_user(Lists(user, rank, entries.col, -rank), listed_among(truth, ids), k)

    def means(self, ranker: str, k: int, catalog_size: int) -> dict[str, float]:
        """Return the mean of each of `metrics`, and the F1 and the coverage of the catalog."""
        means = {name: float(values.mean()) for name, values in self.metrics(ranker, k).items()}
        coverage = len(self.listed(ranker, k).unique()) / catalog_size
        return means | {"f1": f1(means["precision"], means["recall"]), "coverage": coverage}

    def listed(self, ranker: str, k: int) -> Column:
        """Return the item id of every entry in a ranker's lists, up to rank k."""
        return pc.list_flatten(self._lists(ranker, k))

    def _lists(self, ranker: str, k: int) -> Column:
        lists = pc.struct_field(self.table["lists"], [self.rankers.index(ranker)])
        return pc.list_slice(lists, 0, k)


def _unseen_items(lists: pa.Table, known: Column, k: int) -> pa.ListArray:
    """Return each user's first k distinct items that are not among their known likes."""
    pair = pa.schema({"row": pa.int64(), "item_id": pa.string()})
    liked = pa.table([pc.list_parent_indices(known), pc.list_flatten(known)], pair.names).cast(pair)
    unseen = (
        lists.select(pair.names)
        .cast(pair)
        .append_column("rank", lists["rank"])
        .group_by(pair.names)
        .aggregate([("rank", "min")])
        .join(liked, pair.names, join_type="left anti")
        .sort_by([(name, "ascending") for name in ("row", "rank_min", "item_id")])
    )
    offsets = np.searchsorted(unseen["row"], np.arange(len(known) + 1))
    by_user = pa.ListArray.from_arrays(offsets, unseen["item_id"].combine_chunks())
    return pc.list_slice(by_user, 0, k)
