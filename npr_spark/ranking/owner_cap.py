"""Lists with at most so many items of any one owner."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array, indicator, place_in_group
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.scorer import Users

LEAST_CANDIDATES, USERS_PER_STEP = 100, 256

Ranker = Callable[[Users, sparse.csr_array, int], Lists]


def capped_lists(
    rank: Ranker, users: Users, excluded: sparse.csr_array, k: int, owners: Array, most: int
) -> Lists:
    """Return lists with at most `most` items of an owner. `owners` numbers them from 0."""
    owned = indicator(owners, np.arange(len(owners)), (owners.max() + 1, len(owners)))
    steps = np.array_split(np.arange(len(users)), len(users) // USERS_PER_STEP + 1)
    return Lists.joined(
        [_filled(rank, users[n], excluded[n], k, owners, owned, most).of(n) for n in steps]
    )


def _filled(
    rank: Ranker,
    users: Users,
    excluded: sparse.csr_array,
    k: int,
    owners: Array,
    owned: sparse.csr_array,
    most: int,
) -> Lists:
    """Return capped lists. Users who run out are ranked again, less the owners at their cap."""
    kept, short, length = Lists.joined([]), np.arange(len(users)), max(k, LEAST_CANDIDATES)
    while len(short):
        held = _ones(kept.user, owners[kept.item], (len(users), owned.shape[0]))
        barred = excluded + (held >= most) @ owned + _ones(kept.user, kept.item, excluded.shape)
        more = rank(users[short], barred[short], length).of(short)
        lists = Lists.joined([kept, more])
        lists = lists.where(place_in_group(lists.user * owned.shape[0] + owners[lists.item]) < most)
        # A second stage scores each round's candidates on a scale of their own.
        floor = np.full(len(users), np.inf, dtype=np.float32)
        np.minimum.at(floor, kept.user, kept.score)
        ranks = place_in_group(lists.user) + 1
        earlier = ranks <= kept.lengths(len(users))[lists.user]
        scores = np.where(earlier, lists.score, np.minimum(lists.score, floor[lists.user]))
        kept = Lists(lists.user, ranks, lists.item, scores).where(ranks <= k)
        short = np.flatnonzero(
            (kept.lengths(len(users)) < k) & (more.lengths(len(users)) == length)
        )
    return kept


def _ones(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix that counts how often each place is given."""
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape)
