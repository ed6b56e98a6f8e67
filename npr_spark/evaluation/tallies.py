"""Scoring a held-out checkpoint's lists against its test likes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.core.arrays import to_indicator
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.ranking import metrics
from npr_spark.ranking.top_k import top_k


def tallies(
    items: ItemSide, rows: pa.Table, lengths: Sequence[int], memory_mb: float
) -> Iterator[dict[str, Any]]:
    """For each ranker and k: the metrics summed over these users, and the items shown to them."""
    rows = rows.filter(pc.greater(pc.list_value_length(rows["test"]), 0))
    catalog = len(items.item_ids)
    users, truth = shards.from_rows(rows, catalog), to_indicator(rows["test"], catalog)
    excluded = users.likes + to_indicator(rows["validation"], catalog)
    for ranker, scorer in {"model": items.scorer, "popular": items.popularity}.items():
        lists = top_k(scorer, users, excluded, max(lengths), memory_mb)
        for k in lengths:
            sums = {name: each.sum() for name, each in metrics.per_user(lists, truth, k).items()}
            shown = np.unique(lists.item[lists.rank <= k])
            yield {"ranker": ranker, "k": k, "users": len(users), "shown": shown, **sums}
