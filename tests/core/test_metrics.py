from math import log2

import numpy as np
import pytest

from npr_spark.core.arrays import indicator
from npr_spark.ranking.metrics import f1, per_user
from npr_spark.ranking.top_k import Lists

# User 0 likes 1 and 3, user 1 likes 0, 2, 4 and 5, and user 2, whose list is short, likes 5.
TRUTH = indicator(np.array([0, 0, 1, 1, 1, 1, 2]), np.array([1, 3, 0, 2, 4, 5, 5]), (3, 6))
LISTS = Lists(
    user=np.array([0, 0, 0, 1, 1, 1, 2]),
    rank=np.array([1, 2, 3, 1, 2, 3, 1]),
    item=np.array([1, 2, 3, 1, 4, 3, 0]),
    score=np.zeros(7),
)


def test_metrics_worked_by_hand():
    second = 1 / log2(3)
    expected = {
        "precision": [2 / 3, 1 / 3, 0],
        "recall": [1, 1 / 4, 0],
        "ndcg": [1.5 / (1 + second), second / (1.5 + second), 0],
        "map": [(1 + 2 / 3) / 2, (1 / 2) / 3, 0],
        "hit_rate": [1, 1, 0],
    }
    assert per_user(LISTS, TRUTH, 3) == {name: pytest.approx(v) for name, v in expected.items()}


def test_items_past_k_do_not_count():
    found = per_user(LISTS, TRUTH, 1)
    assert found["ndcg"].tolist() == [1, 0, 0]
    assert found["recall"].tolist() == [0.5, 0, 0]


def test_f1_is_the_harmonic_mean():
    assert f1(0.5, 0.25) == pytest.approx(1 / 3)
    assert f1(0, 0) == 0
