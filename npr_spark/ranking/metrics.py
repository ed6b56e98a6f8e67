"""Ranking metrics at k. Precision, recall and F1 are those of §6.2."""

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array
from npr_spark.ranking.lists import Lists


def per_user(lists: Lists, truth: sparse.csr_array, k: int) -> dict[str, Array]:
    """Return each user's metrics over their first k items. Every row of `truth` needs a like."""
    users, items = truth.shape
    relevant = np.diff(truth.indptr)
    shown = lists.rank <= k
    liked_user, liked_item = truth.nonzero()
    hits = np.zeros((users, k))
    hits[lists.user[shown], lists.rank[shown] - 1] = np.isin(
        lists.user[shown] * items + lists.item[shown], liked_user * np.int64(items) + liked_item
    )
    ranks = np.arange(1, k + 1)
    gain = 1 / np.log2(ranks + 1)
    found, findable = hits.sum(axis=1), np.minimum(relevant, k)
    return {
        "precision": found / k,
        "recall": found / relevant,
        "ndcg": hits @ gain / gain.cumsum()[findable - 1],
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / findable,
        "hit_rate": np.minimum(found, 1),
    }


def f1(precision: float, recall: float) -> float:
    """Return the paper's F1: the harmonic mean of mean precision and mean recall."""
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
