"""Whether users have tastes for places, topics and looks (§5.1), from a sample of the likes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array, indicator, row_of_entries, unit_rows
from npr_spark.models.hybrid.signals.item_knn import nearest_items

USERS, LEAST_LIKES, MOST_LIKES = 300, 5, 40
RANKS, PAIRS = 10, 2000

Shares = tuple[list[Array], list[Array]]


@dataclass(frozen=True)
class RegionMap:
    centres: Array
    """Two rows: latitude and longitude."""
    bandwidth_km: float
    items: Array
    """Three rows: latitude, longitude and region."""


@dataclass(frozen=True)
class Evidence:
    """None where the items lack that context."""

    map: RegionMap | None = None
    regions: Shares | None = None
    tags: Shares | None = None
    looks: dict[str, Array] | None = None


@dataclass(frozen=True)
class TasteSample:
    """Items are numbered by their place in `items`, which are all that need be looked up."""

    items: Array
    likes: sparse.csr_array
    pairs: dict[str, Array]
    """The three sets of Figure 4, each with two rows of items."""

    @classmethod
    def of(cls, likes: sparse.csr_array) -> Self | None:
        """None if nobody has enough likes to show a taste."""
        rng, counts = np.random.default_rng(0), np.diff(likes.indptr)
        if not len(active := np.flatnonzero(counts >= LEAST_LIKES)[:USERS]):
            return None
        own = [rng.permutation(likes[[user]].indices)[:MOST_LIKES] for user in active]
        by_one_user = [rng.choice(own[n], 2, replace=False) for n in rng.choice(len(own), PAIRS)]
        pairs = {
            "random": rng.integers(likes.shape[1], size=(2, PAIRS)),
            "liked by one user": np.transpose(by_one_user),
            "liked by the same people": _socially_alike(likes[counts <= 10 * MOST_LIKES], rng),
        }
        items = np.unique(np.concatenate([*own, *map(np.ravel, pairs.values())]))
        user = np.arange(len(own)).repeat(list(map(len, own)))
        return cls(
            items,
            indicator(user, items.searchsorted(np.concatenate(own)), (len(own), len(items))),
            {name: items.searchsorted(both[:, both[0] != both[1]]) for name, both in pairs.items()},
        )

    def top_shares(self, labels: sparse.csr_array) -> Shares:
        """Figures 2 and 3: for each rank, the share of each user's likes that has their label of
        that rank. Then the same, with the likes dealt out to the users at random."""
        dealt = np.random.default_rng(0).permutation(self.likes.indices)
        by_chance = indicator(row_of_entries(self.likes), dealt, self.likes.shape)
        return _top_shares(self.likes, labels), _top_shares(by_chance, labels)

    def similarities(self, vectors: Array) -> dict[str, Array]:
        """Figure 4: the cosines of those pairs whose items both have a vector."""
        unit, present = unit_rows(vectors), vectors.any(axis=1)
        usable = {name: both[:, present[both].all(axis=0)] for name, both in self.pairs.items()}
        return {name: (unit[a] * unit[b]).sum(axis=1) for name, (a, b) in usable.items() if len(a)}


def _socially_alike(likes: sparse.csr_array, rng: np.random.Generator) -> Array:
    """Items that have two fans or more, each with its strongest co-like."""
    liked, column = np.unique(likes.indices, return_inverse=True)
    if not len(liked):
        return np.empty((2, 0), dtype=np.int64)
    compact = indicator(row_of_entries(likes), column, (likes.shape[0], len(liked)))
    fans = compact.sum(axis=0)
    nearest, strength = nearest_items([compact], fans, 1)
    chosen = rng.permutation(np.flatnonzero((fans > 1) & (strength[:, 0] > 0)))[:PAIRS]
    return liked[np.stack([chosen, nearest[chosen, 0]])]


def _top_shares(likes: sparse.csr_array, labels: sparse.csr_array) -> list[Array]:
    counts, labelled = likes @ labels, likes @ (np.diff(labels.indptr) > 0)
    user = row_of_entries(counts)
    shares = counts.data[np.lexsort((-counts.data, user))] / labelled[user]
    rank = np.arange(counts.nnz) - counts.indptr[user]
    return [shares[rank == n] for n in range(RANKS) if n in rank]
