"""The few products of each topic and brand that can ever be listed, and a user's list (§3.4)."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import indicator
from npr_spark.products.arrays import Floats, Indices, place_in_group
from npr_spark.products.catalog import Catalog

_TOPIC_SHELF = 100  # so that the registered model can take a larger k, and exclusions
_BRAND_SHELF = 20
_FIRST_SCREEN = 10


class Claim(NamedTuple):
    """A brand's due in one user's list."""

    products: Indices
    wording: str
    #: Of the user's photos that say anything.
    share: float
    score: float
    #: The user has other words too, so brands leave half of the list to topics.
    beside_topics: bool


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
    def stock(
        cls, catalog: Catalog, listable: Indices, brands: Indices, brand_count: int, k: int
    ) -> Self:
        """Return shelves of the `listable` products. `brands` has brand numbers, or -1."""
        for_topics = catalog.first_in_groups(catalog.topics, max(k, _TOPIC_SHELF), listable)
        # A brand's shelf takes one product from each of its topics before a second from any.
        branded = catalog.first_in_groups(brands, len(brands), listable)
        branded = branded[brands[branded] >= 0]
        turns = place_in_group((brands * len(catalog.tree) + catalog.topics)[branded])
        branded = branded[np.argsort(turns, kind="stable")]
        for_brands = branded[place_in_group(brands[branded]) < max(k, _BRAND_SHELF)]
        kept = np.union1d(for_topics, for_brands)

        def shelves(groups: Indices, products: Indices, count: int) -> sparse.csr_array:
            numbers = np.searchsorted(kept, products)
            return indicator(groups[products], numbers, (count, len(kept)))

        return cls(
            catalog.ids.take(kept),
            catalog.topics[kept],
            catalog.title_keys[kept],
            shelves(catalog.topics, for_topics, len(catalog.tree)),
            shelves(brands, for_brands, brand_count),
        )

    def only(self, product_ids: pa.Array) -> Self:
        """Return these shelves without the products that are not among `product_ids`."""
        kept = np.array(pc.is_in(self.ids, product_ids.cast(self.ids.type)), bool)
        return replace(
            self,
            ids=self.ids.filter(pa.array(kept)),
            topics=self.topics[kept],
            title_keys=self.title_keys[kept],
            by_topic=self.by_topic[:, kept].sorted_indices(),
            by_brand=self.by_brand[:, kept].sorted_indices(),
        )

    @cached_property
    def stocked(self) -> Indices:
        """The topics that have products."""
        return np.flatnonzero(np.diff(self.by_topic.indptr))

    def of_brand(self, brand: int, scores: Floats) -> Indices:
        """A brand's products, those in the user's best topics first."""
        products = _row(self.by_brand, brand)
        return products[np.argsort(-scores[self.topics[products]], kind="stable")]

    def fill(
        self,
        scores: Floats,
        claims: list[Claim],
        k: int,
        per_topic: int,
        barred: Container[int] = (),
    ) -> list[Pick]:
        """Up to k picks with distinct titles, best first. A long list begins as a short one."""
        long = self._picks(scores, claims, k, per_topic, barred)
        topics = Counter(self.topics[[pick.product for pick in long]].tolist())
        # With no brands and no second helpings, the order does not depend on the length.
        if k <= _FIRST_SCREEN or not (claims or max(topics.values(), default=0) > per_topic):
            return long
        picks = self._picks(scores, claims, _FIRST_SCREEN, per_topic, barred)
        shown = {self.title_keys[pick.product] for pick in picks}
        for pick in long:
            if self.title_keys[pick.product] not in shown:
                picks.append(pick._replace(score=min(pick.score, picks[-1].score)))
        return picks[:k]

    def _picks(
        self, scores: Floats, claims: list[Claim], k: int, per_topic: int, barred: Container[int]
    ) -> list[Pick]:
        """Brands take places by their share of the photos, and at least one subcategory's.

        The best topics then give `per_topic` products each, and more only when no other matches.
        """
        picks: dict[int, Pick] = {}

        def take(products: Iterable[int], count: int, score: float, brand: str | None) -> None:
            unseen = (p for p in products if self.title_keys[p] not in picks and p not in barred)
            for product in islice(unseen, min(count, k - len(picks))):
                picks[self.title_keys[product]] = Pick(product, score, brand)

        for claim in claims:
            room = (max(k // 2, 1) if claim.beside_topics else k) - len(picks)
            places = min(room, max(per_topic, round(k * claim.share)))
            take(claim.products, places, claim.score, claim.wording)
        before = -1
        while before < len(picks) < k:
            before = len(picks)
            for topic in self.best_topics(scores, 2 * k):
                take(_row(self.by_topic, topic), per_topic, scores[topic], None)
                if len(picks) == k:
                    break
        for claim in claims:
            take(claim.products, k, claim.score, claim.wording)
        return sorted(picks.values(), key=lambda pick: -pick.score)

    def best_topics(self, scores: Floats, likely: int) -> Iterator[int]:
        """Stocked topics that match, best first. Few lists need more than `likely` sorted."""
        values = scores[self.stocked]
        cut = np.partition(values, -likely)[-likely] if len(values) > likely else 0
        for tier in (values >= cut, values < cut):
            topics = self.stocked[tier & (values > 0)]
            yield from topics[np.argsort(-scores[topics], kind="stable")]


def _row(shelves: sparse.csr_array, row: int) -> Indices:
    return np.asarray(shelves.indices[shelves.indptr[row] : shelves.indptr[row + 1]])
