"""Several rankers' lists for the same users, against the same held-out likes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.core.arrays import Array, Column, listed_among
from npr_spark.evaluation import bootstrap
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.metrics import per_user
from npr_spark.results import ResultTable

BANDS = {"0": 0, "1 to 6": 1, "7 to 19": 7, "20 to 49": 20, "50 or more": 50}  # by least likes

Scores = Mapping[str, Array]
"""Each metric's value for each user."""


@dataclass(frozen=True)
class HeldOut:
    """A list of item ids for each user: what they were known to like, and what they liked next."""

    known: Column
    truth: Column

    def scores(self, lists: pa.Table, k: int) -> Scores:
        """From `row`, `rank` and `item_id`. Known likes and repeats give up their places."""
        known, truth = (ids.cast(pa.list_(pa.string())) for ids in (self.known, self.truth))
        listed = lists["item_id"].cast(pa.string())
        parts = listed, pc.list_flatten(known), pc.list_flatten(truth)
        ids = pa.concat_arrays([pc.unique(part) for part in parts]).unique()
        user, rank = np.asarray(lists["row"], dtype=np.int64), np.asarray(lists["rank"])
        item = np.asarray(pc.index_in(listed, ids), dtype=np.int64)
        keys, by_rank = user * len(ids) + item, np.argsort(rank, kind="stable")
        firsts = by_rank[np.unique(keys[by_rank], return_index=True)[1]]
        liked_user, liked_item = listed_among(known, ids).nonzero()
        kept = firsts[~np.isin(keys[firsts], liked_user * np.int64(len(ids)) + liked_item)]
        ranked = Lists.from_entries(user[kept], item[kept], -rank[kept], k)
        filled = ranked.lengths(len(known)) / k
        return per_user(ranked, listed_among(truth, ids), k) | {"filled": filled}


def bands(activity: Array) -> Iterator[tuple[str, Array]]:
    """The users of each band of known likes that has any."""
    band = np.searchsorted(list(BANDS.values()), activity, side="right") - 1
    return ((name, band == n) for n, name in enumerate(BANDS) if n in band)


def comparison(rankers: Mapping[str, Scores], activity: Array, k: int) -> list[ResultTable]:
    """The first ranker is ours. Its gains are paired by user."""
    ours = next(iter(rankers.values()))

    def cells(theirs: Scores, users: Array, *metrics: str) -> list[object]:
        own, other = ([each[m][users] for m in metrics] for each in (ours, theirs))
        gains = (bootstrap.gain([a], [b]) for a, b in zip(own, other, strict=True))
        return [*map(bootstrap.mean, other), *(None if theirs is ours else g for g in gains)]

    everyone = np.ones(len(activity), dtype=bool)
    overall = ResultTable(
        f"On the held-out likes of {len(activity):,} users, with 95% intervals",
        ["lists", "filled", f"recall@{k}", f"NDCG@{k}", "our gain in recall", "our gain in NDCG"],
        [
            [name, f"{scores['filled'].mean():.0%}", *cells(scores, everyone, "recall", "ndcg")]
            for name, scores in rankers.items()
        ],
    )
    by_activity = ResultTable(
        "By user activity",
        ["known likes", "users", "lists", f"NDCG@{k}", "our gain in NDCG"],
        [
            [band, int(users.sum()), name, *cells(scores, users, "ndcg")]
            for band, users in bands(activity)
            for name, scores in rankers.items()
        ],
    )
    return [overall, by_activity]
