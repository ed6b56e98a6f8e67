"""The evaluator, its intervals and its tables."""

import numpy as np
import pyarrow as pa
import pytest

from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.comparison import comparison, exposure
from npr_spark.evaluation.scores import Scores


def test_an_interval_is_about_two_standard_errors_each_way(rng):
    values = rng.normal(3, 2, 1600)
    found = bootstrap.mean(values)
    assert found.value == pytest.approx(values.mean())
    assert [found.value - found.low, found.high - found.value] == pytest.approx(
        [0.098] * 2, rel=0.15
    )


def test_a_gain_is_paired_by_user(rng):
    values = rng.exponential(size=200)
    found = bootstrap.gain([1.02 * values, 1.04 * values], [values, values])
    assert [found.low, found.value, found.high] == pytest.approx([0.03] * 3, abs=1e-5)
    assert bootstrap.gain([values], [0 * values]) is None


def hits(count, users=200):
    return np.where(np.arange(users) < count, np.linspace(0.3, 1, users), 0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (0.792 * hits(1), hits(1)),
        (hits(40), hits(2)),
        (hits(0), hits(40)),
        (hits(41), hits(40)),
    ],
    ids=["one user has the only hit", "they have few", "we have none", "one user differs"],
)
def test_a_gain_that_rests_on_a_few_users_has_no_interval(ours, theirs):
    found = bootstrap.gain([ours], [theirs])
    assert (found.low, found.high) == (-np.inf, np.inf)
    assert str(found) == f"{ours.sum() / theirs.sum() - 1:+.1%} (too few to tell)"


@pytest.mark.parametrize("column", [hits(0), hits(9), np.ones(50)])
def test_a_mean_of_few_hits_or_of_equal_scores_has_no_interval(column):
    assert str(bootstrap.mean(column)) == f"{column.mean():.4f} (too few to tell)"


@pytest.mark.parametrize("expected_hits", [2, 5, 15, 60])
def test_intervals_hold_the_true_value_however_few_the_hits(rng, expected_hits):
    rate, held = expected_hits / 300, []
    for ours, theirs in (rng.random((300, 2, 300)) < rate) * rng.uniform(0.2, 1, (300, 2, 300)):
        mean, gain = bootstrap.mean(ours), bootstrap.gain([ours], [theirs])
        held.append([mean.low <= 0.6 * rate <= mean.high, not gain or gain.low <= 0 <= gain.high])
    assert np.mean(held, axis=0).min() > 0.91


def scores_of(truth, activity=None, **lists):
    """Scores from each user's held-out item ids, and each ranker's list for each user."""
    users = {
        "user_id": range(len(truth)),
        "activity": activity or [0] * len(truth),
        "known": pa.array([[]] * len(truth), pa.list_(pa.int64())),
        "truth": truth,
    }
    tables = {
        ranker: pa.Table.from_pylist(
            [
                {"row": row, "rank": rank, "item_id": item}
                for row, items in enumerate(by_user)
                for rank, item in enumerate(items)
            ]
        )
        for ranker, by_user in lists.items()
    }
    return Scores.of(pa.table(users), tables, 20)


def test_stored_lists_give_the_means_at_any_shorter_length():
    scores = scores_of([[1, 2], [3]], ours=[[1, 7, 2], [7, 3, 8]])
    assert scores.means("ours", 1, catalog_size=10) == pytest.approx(
        {"precision": 0.5, "recall": 0.25, "ndcg": 0.5, "map": 0.5, "hit_rate": 0.5}
        | {"f1": 1 / 3, "coverage": 0.2}
    )
    at_3 = scores.means("ours", 3, catalog_size=10)
    assert (at_3["recall"], at_3["coverage"]) == (1, 0.5)


def test_brought_lists_lose_known_likes_and_repeats_but_not_unknown_items():
    likes = {"known": [[1], [], [5]], "truth": [[2, 3], [4], [6]]}
    users = pa.table({"user_id": ["a", "b", "c"], "activity": [1, 0, 1], **likes})
    rows = [
        (0, 30, "x"),
        (0, 10, "1"),
        (0, 20, "2"),
        (0, 25, "2"),
        (0, 40, "3"),
        (1, 0, "y"),
        (1, 1, "4"),
    ]
    lists = pa.table(list(zip(*rows, strict=True)), ["row", "rank", "item_id"])
    scores = Scores.of(users, {"theirs": lists}, 2)
    assert scores.listed("theirs", 2).to_pylist() == ["2", "x", "y", "4"]
    assert scores.metrics("theirs", 2)["recall"].tolist() == [0.5, 1, 0]
    assert scores.metrics("theirs", 2)["ndcg"][1] == pytest.approx(1 / np.log2(3))
    assert comparison(scores, 2)[0].rows[0][1] == "67%"


def test_a_comparison_gives_our_gain_overall_and_in_each_band_of_activity():
    theirs = [[1], [1], [1], [8, 9, 1]]  # a hit at rank 3 is worth half
    scores = scores_of([[1]] * 4, activity=[0, 6, 6, 7], us=[[1]] * 4, them=theirs)
    overall, bands = comparison(scores, 10)
    assert overall.rows[1][-1].value == pytest.approx(4 / 3.5 - 1)
    gains = [(*row[:2], row[-1].value) for row in bands.rows if row[2] == "them"]
    assert gains == [("0", 1, 0), ("1 to 6", 2, 0), ("7 to 19", 1, 1)]


def test_exposure_counts_distinct_items_and_tiers_of_popularity():
    scores = scores_of([[1], [2]], us=[[99, 95], [99, 0]])
    row, held_out = exposure(scores, 20, pa.array(range(100)), np.arange(100)).rows
    assert held_out == ["the held-out likes", "2.0%", "2", "0%", "0%", "0%", "100%"]
    assert row == ["us", "3.0%", "97", "50%", "25%", "0%", "25%"]
