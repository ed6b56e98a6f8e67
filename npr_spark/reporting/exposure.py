"""How much of the catalog lists show, and how far they lean to what is popular."""

from collections.abc import Mapping

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.results import ResultTable

TIERS = {"top 1%": 0.01, "next 9%": 0.1, "next 40%": 0.5, "last 50%": 1}


def exposure(shown: Mapping[str, Array], like_counts: Array) -> ResultTable:
    """`shown` has each ranker's listed items, an entry for each time that one is listed."""
    standing = np.argsort(np.argsort(-like_counts, kind="stable")) / len(like_counts)
    tier = np.searchsorted(list(TIERS.values()), standing, side="right")
    rows = [
        [
            name,
            f"{len(np.unique(items)) / len(like_counts):.1%}",
            f"{np.median(like_counts[items]):,.0f}",
            *(f"{n / len(items):.0%}" for n in np.bincount(tier[items], minlength=len(TIERS))),
        ]
        for name, items in shown.items()
        if len(items)
    ]
    columns = ["lists", "coverage", "median item's likes", *TIERS]
    return ResultTable("Coverage, and entries by their item's popularity", columns, rows)
