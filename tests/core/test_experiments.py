"""The paper's claims, and the searches of `tune`."""

import time

import numpy as np
import pytest

from npr_spark.experiments import tuning
from npr_spark.experiments.paper_grid import PRESETS, paper_grid
from npr_spark.experiments.paper_results import SHOWN, paper_tables


def test_a_claim_holds_only_when_its_whole_interval_is_above_zero(rng):
    likes, noise = np.arange(400) % 20 + 1, rng.exponential(size=400)
    preset = PRESETS["full"]
    levels = dict.fromkeys(paper_grid(preset, ["topic"]), noise)
    levels |= {
        "C-NPR": noise * np.where(likes < 7, 1.5, 1.1),
        "NCF": 2 * noise,
        "NPR-noact": noise[::-1],
    }
    results = {n: dict.fromkeys(SHOWN.values(), x) | {"likes": likes} for n, x in levels.items()}
    claims, *tables = paper_tables(results, preset)
    found = {claim: (gain.value, verdict) for claim, _, gain, verdict in claims.rows}
    assert found["C-NPR over NPR, for cold users"] == (pytest.approx(0.5), "held")
    assert found["NPR over NCF"] == (pytest.approx(-0.5), "reversed")
    assert found["NPR over NPR-noact"][1] == "not shown"
    assert [row[0] for row in tables[1].rows] == ["NPR", "TNPR", "C-NPR"]


def test_a_grid_search_tries_every_combination():
    tuning.grid_search({"a": [1, 2], "b": [True, False]}, (tried := []).append)
    assert [tuple(p.values()) for p in tried] == [(1, True), (1, False), (2, True), (2, False)]


def test_optuna_closes_in_on_the_best_within_the_ranges_and_stops_when_told():
    pytest.importorskip("optuna")
    tried = []

    def score(point):
        if len(tried) == 40:
            raise tuning.OutOfTimeError
        tried.append(point)
        return -abs(np.log(point["rate"] / 0.003))

    space = {"rate": [1e-4, 1.0], "width": [8, 16]}
    tuning.optuna_search(space, score, time.monotonic(), seed=0)
    assert not tried
    tuning.optuna_search(space, score, float("inf"), seed=0)
    assert {point["width"] for point in tried} <= set(range(8, 17))
    assert 0.001 < np.median([point["rate"] for point in tried[20:]]) < 0.01
