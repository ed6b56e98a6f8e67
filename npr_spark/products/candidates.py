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

from npr_spark.core.arrays import indicator, place_in_group
from npr_spark.products.catalog import Catalog
from npr_spark.products.matrices import Floats, Indices

# More than a list holds, so that the registered model can take a larger k, and exclusions.
_CANDIDATES_PER_TOPIC, _CANDIDATES_PER_BRAND = 100, 20
#: A longer list begins with the list of this length.
_SHORT_LIST = 10


class BrandQuota(NamedTuple):
    """The places that a brand is due in one user's list."""

    products: Indices
    #: The brand's name as the user wrote it.
    spelling: str
    #: Its share of the user's photos that mention anything.
    share: float
    score: float
    #: The user has other words too, so brands leave half of the list to topics.
    beside_topics: bool


class Pick(NamedTuple):
    """One place in a list."""

    product: int
    score: float
    #: The user's spelling of the brand that led here, or None where the topic did.
    brand: str | None


@dataclass(frozen=True)
class Candidates:
    """The products that a model can list, numbered in order of preference."""

    ids: pa.Array
    topics: Indices
    title_keys: Indices
    #: Topics x candidates, and brands x candidates. A row's columns are sorted, so best first.
    by_topic: sparse.csr_array
    by_brand: sparse.csr_array

    @classmethod
    def select(
        cls, catalog: Catalog, brands: Indices, brand_count: int, k: int, listable: Indices
    ) -> Self:
        """Return the first `listable` products of each topic and brand, enough for lists of `k`.

        `brands` has the number of each product's brand, or -1.
        """
        per_topic, per_brand = max(k, _CANDIDATES_PER_TOPIC), max(k, _CANDIDATES_PER_BRAND)
        for_topics = catalog.first_in_groups(catalog.topics, per_topic, listable)
        # A brand takes one product from each of its topics before a second from any.
        branded = catalog.first_in_groups(brands, len(brands), listable)
        branded = branded[brands[branded] >= 0]
        turns = place_in_group((brands * len(catalog.tree) + catalog.topics)[branded])
        branded = branded[np.argsort(turns, kind="stable")]
        for_brands = branded[place_in_group(brands[branded]) < per_brand]
        kept = np.union1d(for_topics, for_brands)

        def by_group(groups: Indices, products: Indices, count: int) -> sparse.csr_array:
            return indicator(groups[products], np.searchsorted(kept, products), (count, len(kept)))

        return cls(
            catalog.ids.take(kept),
            catalog.topics[kept],
            catalog.title_keys[kept],
            by_group(catalog.topics, for_topics, len(catalog.tree)),
            by_group(brands, for_brands, brand_count),
        )

    def restricted_to(self, product_ids: pa.Array) -> Self:
        """Return the candidates that are among `product_ids`. Ids are compared as text."""
        kept = np.array(pc.is_in(self.ids.cast(pa.string()), product_ids.cast(pa.string())), bool)
        return replace(
            self,
            ids=self.ids.filter(pa.array(kept)),
            topics=self.topics[kept],
            title_keys=self.title_keys[kept],
            by_topic=self.by_topic[:, kept].sorted_indices(),
            by_brand=self.by_brand[:, kept].sorted_indices(),
        )

    def numbers_of(self, product_ids: Iterable[object]) -> set[int]:
        """Return the numbers of the candidates among these ids, which are compared as text."""
        return {self._numbers[text] for text in map(str, product_ids) if text in self._numbers}

    def of_brand(self, brand: int, scores: Floats) -> Indices:
        """Return a brand's products, those in the topics with the best `scores` first."""
        products = _row(self.by_brand, brand)
        return products[np.argsort(-scores[self.topics[products]], kind="stable")]

    def best_topics(self, scores: Floats, likely_needed: int) -> Iterator[int]:
        """Yield the topics that have products and a score, best first, sorting a few at first."""
        values = scores[self._stocked_topics]
        cut = 0
        if len(values) > likely_needed:
            cut = np.partition(values, -likely_needed)[-likely_needed]
        for tier in (values >= cut, values < cut):
            topics = self._stocked_topics[tier & (values > 0)]
            yield from topics[np.argsort(-scores[topics], kind="stable")]

    def fill_list(
        self,
        scores: Floats,
        quotas: list[BrandQuota],
        k: int,
        per_topic: int,
        excluded: Container[int],
    ) -> list[Pick]:
        """Return up to `k` picks with distinct titles, best first, from a user's topic `scores`."""
        long = self._picks(scores, quotas, k, per_topic, excluded)
        topics = Counter(self.topics[[pick.product for pick in long]].tolist())
        # With no brands and no topic over its share, the order does not depend on the length.
        if k <= _SHORT_LIST or not (quotas or max(topics.values(), default=0) > per_topic):
            return long
        picks = self._picks(scores, quotas, _SHORT_LIST, per_topic, excluded)
        shown = {self.title_keys[pick.product] for pick in picks}
        for pick in long:
            if self.title_keys[pick.product] not in shown:
                picks.append(pick._replace(score=min(pick.score, picks[-1].score)))
        return picks[:k]

    def _picks(
        self,
        scores: Floats,
        quotas: list[BrandQuota],
        k: int,
        per_topic: int,
        excluded: Container[int],
    ) -> list[Pick]:
        """Give brands their quotas, then the best topics `per_topic` places each, in rounds."""
        picks: dict[int, Pick] = {}

        def take(products: Iterable[int], count: int, score: float, brand: str | None) -> None:
            unseen = (p for p in products if self.title_keys[p] not in picks and p not in excluded)
            for product in islice(unseen, min(count, k - len(picks))):
                picks[self.title_keys[product]] = Pick(product, score, brand)

        for quota in quotas:
            room = (max(k // 2, 1) if quota.beside_topics else k) - len(picks)
            places = min(room, max(per_topic, round(k * quota.share)))
            take(quota.products, places, quota.score, quota.spelling)
        before = -1
        while before < len(picks) < k:
            before = len(picks)
            for topic in self.best_topics(scores, 2 * k):
                take(_row(self.by_topic, topic), per_topic, scores[topic], None)
                if len(picks) == k:
                    break
        for quota in quotas:
            take(quota.products, k, quota.score, quota.spelling)
        return sorted(picks.values(), key=lambda pick: -pick.score)

    @cached_property
    def _stocked_topics(self) -> Indices:
        return np.flatnonzero(np.diff(self.by_topic.indptr))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {str(product): number for number, product in enumerate(self.ids.to_pylist())}


def _row(matrix: sparse.csr_array, row: int) -> Indices:
    return np.asarray(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]])
