"""The quality gates: whether a new model may become the champion."""

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.evaluation import bootstrap

GATE_K = 20  # the gates judge by NDCG at this length
GATE_USERS = 2000  # however few `evaluate.max_users` asks for
ENOUGH_USERS = 100  # with fewer, even a large loss looks like chance
LEAST_SHARE_OF_USERS = 0.5  # of the champion's test users: a site that is small, not collapsed


def failure_against_popular(ours: Array, popular: Array) -> str | None:
    """Return why a model fails beside the most popular items, from each user's NDCG, or None."""
    if len(ours) >= ENOUGH_USERS and ours.mean() <= popular.mean():
        return _both(ours, popular, "the most popular items")
    return None


def failure_against_champion(
    ours: Array, champion: Array, name: str, champions_users: int, tolerance: float
) -> str | None:
    """Return why a model may not replace the champion, or None if it may.

    `ours` and `champion` hold the NDCG of each user who could be judged, and may be empty.
    `champions_users` is how many users had test likes when the champion was trained.
    """
    users, hits = len(ours), np.count_nonzero(ours + champion)
    if not users or users < min(ENOUGH_USERS, LEAST_SHARE_OF_USERS * champions_users):
        return (
            f"only {users} users have test likes that neither it nor {name} has seen, "
            "too few to compare them"
        )
    if hits < bootstrap.FEWEST_HITS:
        return (
            f"it and {name} find a test like for only {hits} of {users:,} users, "
            "too few to compare them"
        )
    gain = bootstrap.gain([ours], [champion])
    if gain is None or gain.value >= -tolerance:
        return None
    may_be_chance = users >= ENOUGH_USERS and gain.is_bounded and gain.high >= 0
    return None if may_be_chance else _both(ours, champion, name)


def _both(ours: Array, theirs: Array, name: str) -> str:
    return (
        f"its NDCG on {len(ours):,} users is {ours.mean():.4f}, "
        f"against {theirs.mean():.4f} for {name}"
    )
