"""Intervals, by drawing the users again with replacement. A column has a value for each user."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.results import Estimate, Gain

# Resamples only repeat what was seen, so an interval that rests on fewer users is too narrow.
FEWEST_HITS = 10
RESAMPLES, FEWEST_RESAMPLES, MOST_WEIGHTS = 1000, 200, 20_000_000


def mean(column: Array) -> Estimate:
    """Return the mean. It has no interval if few users have a hit, or all score alike."""
    bounded = _has_hits(column) and column.min() < column.max()
    return Estimate(*_estimate(lambda means: means[0], [column], bounded))


def f1(precision: Array, recall: Array) -> Estimate:
    """Return the harmonic mean of the two means (§6.2), with no interval if hits are few."""

    def harmonic_mean(means: Array) -> Array:
        return 2 / (1 / means[0] + 1 / means[1])

    return Estimate(*_estimate(harmonic_mean, [precision, recall], _has_hits(precision)))


def gain(ours: Sequence[Array], theirs: Sequence[Array]) -> Gain | None:
    """Return the mean relative gain over several metrics, paired by user. None if theirs is zero.

    It has no interval if either side has few hits, or if only a few users make the difference.
    """
    if not all(column.any() for column in theirs):
        return None

    def ratio(means: Array) -> Array:
        return np.mean(means[: len(ours)] / means[len(ours) :], axis=0) - 1

    columns = [*ours, *theirs]
    differs = np.not_equal(ours, theirs).any(axis=0)
    bounded = all(map(_has_hits, columns)) and (_has_hits(differs) or not differs.any())
    return Gain(*_estimate(ratio, columns, bounded))


def _has_hits(column: Array) -> bool:
    return np.count_nonzero(column) >= FEWEST_HITS


def _estimate(
    statistic: Callable[[Array], Array], columns: Sequence[Array], bounded: bool
) -> tuple[float, float, float]:
    """Return a statistic of the columns' means, and the ends of its 95% interval."""
    values = np.array(columns, dtype=np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):  # a mean may be zero
        whole = float(statistic(values.mean(axis=1, dtype=np.float64)))
        if not bounded:
            return whole, -math.inf, math.inf
        resampled = statistic(values @ _weights(values.shape[1]).T)
    low, high = np.nanquantile(resampled, [0.025, 0.975], method="nearest")
    return whole, float(low), float(high)


@lru_cache(maxsize=2)
def _weights(users: int) -> Array:
    """Return each user's share of each resample: resamples × users."""
    rng = np.random.default_rng(0)
    count = np.clip(MOST_WEIGHTS // users, FEWEST_RESAMPLES, RESAMPLES)
    weights = np.empty((count, users), dtype=np.float32)
    for row in weights:
        row[:] = np.bincount(rng.integers(users, size=users), minlength=users) / users
    return weights
