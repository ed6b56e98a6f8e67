"""The few products of each topic and brand that can ever be listed, and a user's list (§3.4)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from npr_spark.core.products.arrays import Floats, Indices, from_entries, place_in_group
from npr_spark.core.products.catalog import Catalog

_BRAND_SHELF = 20


class Claim(NamedTuple):
    """A brand's due in one user's list."""

    brand: int
    wording: str
    places: int
    score: float


class Pick(NamedTuple):
    product: int
    score: float
    #: The user's wording of the brand that led here, or None where the topic did.
    brand: str | None


@dataclass(frozen=True)
class Shelves:
    """Products are numbered in order of preference, so a sorted row is a shelf, best first."""

    ids: pa.Array
    topics: Indices
    title_keys: Indices
    by_topic: sparse.csr_array
    by_brand: sparse.csr_array

    @classmethod
    def stock(cls, catalog: Catalog, brands: Indices, brand_count: int, k: int) -> Self:
        """`brands` numbers each product's brand, with -1 for none."""
        for_topics = catalog.first_in_groups(catalog.topics, k)
        # A brand's shelf takes one product from each of its topics before a second from any.
        branded = catalog.first_in_groups(brands, len(brands))
        branded = branded[brands[branded] >= 0]
        turns = place_in_group((brands * len(catalog.tree) + catalog.topics)[branded])
        branded = branded[np.argsort(turns, kind="stable")]
        for_brands = branded[place_in_group(brands[branded]) < max(k, _BRAND_SHELF)]
        kept = np.union1d(for_topics, for_brands)

        def shelves(groups: Indices, products: Indices, count: int) -> sparse.csr_array:
            numbers = np.searchsorted(kept, products)
            return from_entries(groups[products], numbers, 1, (count, len(kept)))

        return cls(
            catalog.ids.take(kept),
            catalog.topics[kept],
            catalog.title_keys[kept],
            shelves(catalog.topics, for_topics, len(catalog.tree)),
            shelves(brands, for_brands, brand_count),
        )

    @cached_property
    def stocked(self) -> Indices:
        """The topics that have products."""
        return np.flatnonzero(np.diff(self.by_topic.indptr))

    def of_brand(self, brand: int, scores: Floats) -> Indices:
        """A brand's products, those in the user's best topics first."""
        products = _row(self.by_brand, brand)
        return products[np.argsort(-scores[self.topics[products]], kind="stable")]

    def fill(self, scores: Floats, claims: list[Claim], k: int, per_topic: int) -> list[Pick]:
        """Up to k picks with distinct titles, best first.

        Brands take the places that they claim. The best topics then give `per_topic` products
        each, and more only when no other topic matches.
        """
        picks: dict[int, Pick] = {}

        def take(products: Iterable[int], count: int, score: float, brand: str | None) -> None:
            unseen = (product for product in products if self.title_keys[product] not in picks)
            for product in islice(unseen, min(count, k - len(picks))):
                picks[self.title_keys[product]] = Pick(product, score, brand)

        for claim in claims:
            take(self.of_brand(claim.brand, scores), claim.places, claim.score, claim.wording)
        before = -1
        while before < len(picks) < k:
            before = len(picks)
            for topic in self._best_topics(scores, 2 * k):
                take(_row(self.by_topic, topic), per_topic, scores[topic], None)
                if len(picks) == k:
                    break
        for claim in claims:
            take(self.of_brand(claim.brand, scores), k, claim.score, claim.wording)
        return sorted(picks.values(), key=lambda pick: -pick.score)

    def _best_topics(self, scores: Floats, likely: int) -> Iterator[int]:
        """Stocked topics that match, best first. Few lists need more than `likely` sorted."""
        values = scores[self.stocked]
        cut = np.partition(values, -likely)[-likely] if len(values) > likely else 0
        for tier in (values >= cut, values < cut):
            topics = self.stocked[tier & (values > 0)]
            yield from topics[np.argsort(-scores[topics], kind="stable")]


def _row(shelves: sparse.csr_array, row: int) -> Indices:
    return np.asarray(shelves.indices[shelves.indptr[row] : shelves.indptr[row + 1]])
