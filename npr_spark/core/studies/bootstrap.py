"""Intervals, by drawing the users again with replacement. A column has a value for each user."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.core.studies.findings import Estimate, Gain

FEWEST_USERS = 10
RESAMPLES, FEWEST_RESAMPLES, MOST_WEIGHTS = 1000, 200, 20_000_000


def mean(column: Array) -> Estimate:
    return Estimate(*_interval(lambda means: means[0], [column]))


def f1(precision: Array, recall: Array) -> Estimate:
    """The harmonic mean of the two means (§6.2)."""
    return Estimate(*_interval(lambda m: 2 / (1 / m[0] + 1 / m[1]), [precision, recall]))


def gain(ours: Sequence[Array], theirs: Sequence[Array]) -> Gain | None:
    """The mean relative gain over several metrics, paired by user. None if theirs is zero."""
    if not all(column.any() for column in theirs):
        return None

    def ratio(means: Array) -> Array:
        return np.mean(means[: len(ours)] / means[len(ours) :], axis=0) - 1

    return Gain(*_interval(ratio, [*ours, *theirs]))


def _interval(
    statistic: Callable[[Array], Array], columns: Sequence[Array]
) -> tuple[float, float, float]:
    values = np.array(columns, dtype=np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):  # a resample may hold no hit
        whole = statistic(values.mean(axis=1, dtype=np.float64))
        resampled = statistic(values @ _weights(values.shape[1]).T)
    low, high = np.nanquantile(resampled, [0.025, 0.975], method="nearest")
    if values.shape[1] < FEWEST_USERS:  # resamples of so few understate the doubt
        low, high = -np.inf, np.inf
    return float(whole), float(low), float(high)


@lru_cache(maxsize=2)
def _weights(users: int) -> Array:
    """Each user's share of each resample."""
    rng = np.random.default_rng(0)
    count = np.clip(MOST_WEIGHTS // users, FEWEST_RESAMPLES, RESAMPLES)
    weights = np.empty((count, users), dtype=np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(users, size=users), minlength=users) / users
    return weights
