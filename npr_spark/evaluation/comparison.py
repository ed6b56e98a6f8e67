"""Tables that compare rankers: overall, by user activity, and by what they show."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.core.arrays import Array
from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.scores import Scores
from npr_spark.results import Gain, ResultTable

BANDS = {"0": 0, "1 to 6": 1, "7 to 19": 7, "20 to 49": 20, "50 or more": 50}  # by least likes
TIERS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "last 50%": 1}


def bands(activity: Array) -> Iterator[tuple[str, Array]]:
    """Yield the name of each band of known likes that has users, and a mask of them."""
    band = np.searchsorted(list(BANDS.values()), activity, side="right") - 1
    return ((name, band == n) for n, name in enumerate(BANDS) if n in band)


def comparison(scores: Scores, k: int) -> list[ResultTable]:
    """Return each ranker's metrics and our gain over it: overall, and by user activity."""
    metrics = {ranker: scores.metrics(ranker, k) for ranker in scores.rankers}
    ours = scores.rankers[0]

    def gain_over(ranker: str, metric: str, users: Array | slice = slice(None)) -> Gain | None:
        if ranker == ours:
            return None
        return bootstrap.gain([metrics[ours][metric][users]], [metrics[ranker][metric][users]])

    overall = ResultTable(
        f"On the held-out likes of {len(scores):,} users, with 95% intervals",
        ["lists", "filled", f"recall@{k}", f"NDCG@{k}", "our gain in recall", "our gain in NDCG"],
        [
            [
                ranker,
                f"{len(scores.listed(ranker, k)) / (k * len(scores)):.0%}",
                *(bootstrap.mean(values[name]) for name in ("recall", "ndcg")),
                *(gain_over(ranker, name) for name in ("recall", "ndcg")),
            ]
            for ranker, values in metrics.items()
        ],
    )
    by_activity = ResultTable(
        "By user activity",
        ["known likes", "users", "lists", f"NDCG@{k}", "our gain in NDCG"],
        [
            [
                band,
                int(users.sum()),
                ranker,
                bootstrap.mean(values["ndcg"][users]),
                gain_over(ranker, "ndcg", users),
            ]
            for band, users in bands(np.asarray(scores.table["activity"]))
            for ranker, values in metrics.items()
        ],
    )
    return [overall, by_activity]


def exposure(scores: Scores, k: int, item_ids: pa.Array, like_counts: Array) -> ResultTable:
    """Return how much of the catalog each ranker shows, and how far it leans to popular items."""
    standing = np.argsort(np.argsort(-like_counts, kind="stable")) / len(like_counts)
    tier = np.searchsorted(list(TIERS.values()), standing, side="right")
    shown = {ranker: scores.listed(ranker, k) for ranker in scores.rankers}
    shown["the held-out likes"] = pc.list_flatten(scores.table["truth"])
    rows = []
    for name, ids in shown.items():
        if len(items := np.asarray(pc.index_in(ids, item_ids.cast(pa.string())))):
            coverage = f"{len(np.unique(items)) / len(like_counts):.1%}"
            shares = np.bincount(tier[items], minlength=len(TIERS)) / len(items)
            median = f"{np.median(like_counts[items]):,.0f}"
            rows.append([name, coverage, median, *(f"{share:.0%}" for share in shares)])
    columns = ["lists", "coverage", "median item's likes", *TIERS]
    return ResultTable("Coverage, and entries by their item's popularity", columns, rows)
