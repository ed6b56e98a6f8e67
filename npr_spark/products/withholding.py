"""Finds the products that no list may hold, by their words and by their meaning."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from npr_spark.errors import DataError
from npr_spark.products.arrays import Indices, membership, place_in_group
from npr_spark.products.catalog import Catalog, codes
from npr_spark.products.goods import (
    KINDS,
    REASONS,
    GoodsByMeaning,
    Kinds,
    is_excused,
    kinds_by_words,
    kinds_of_paths,
)
from npr_spark.products.shelves import Shelves
from npr_spark.products.trees import Levels, join_path, split_path

NOT_FOR_CHILDREN = ("adult", "underwear", "intimate", "swimwear")
#: The text model reads all of a catalog this small. Of a larger one, it reads the shelves.
_SMALL_CATALOG = 20_000
_PRODUCTS_AT_ONCE = 20_000
#: So many of a category's titles, and this share, are a hint that the rest are of their kind.
_LEAST_TITLES, _LEAST_SHARE = 3, 0.7
#: That hint does not count for a title that scores less than this.
_CLEARLY_ORDINARY = 0.03

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Withholding:
    """What applies to each product of a catalog, in the catalog's order."""

    #: Why the product is withheld, or "" if it may be listed.
    reasons: NDArray[np.str_]
    not_for_children: NDArray[np.bool_]

    @classmethod
    def judge(
        cls,
        catalog: Catalog,
        by_meaning: GoodsByMeaning | None,
        allowed_categories: Sequence[str],
        stock: Callable[[Indices], Shelves],
    ) -> Self:
        """Judge each product by its text, its own category and the topic that it was put in.

        `stock` gives the shelves for some products. Each product on the final shelves has been
        read by the text model: those that take the place of withheld ones are read in turn.
        """
        topics = [split_path(path) for path in catalog.tree.paths]
        pairs = list(zip(catalog.categories, (topics[n] for n in catalog.topics), strict=True))
        path_kinds = kinds_of_paths({*catalog.categories, *topics}, by_meaning)
        by_path = np.array([path_kinds[own] | path_kinds[placed] for own, placed in pairs])
        allowed_paths = _allowed_paths(
            {path for pair in pairs for path in pair}, allowed_categories
        )
        allowed = np.array([not allowed_paths.isdisjoint(pair) for pair in pairs])

        evidence = _Evidence(catalog)
        while True:
            kinds = by_path | evidence.kinds()
            listable = allowed | ~kinds[:, : len(REASONS)].any(axis=1)
            due = ~evidence.was_read
            if by_meaning and len(due) > _SMALL_CATALOG:
                due &= np.array(pc.is_in(catalog.ids, stock(np.flatnonzero(listable)).ids))
            if not (by_meaning and due.any()):
                break
            evidence.read(np.flatnonzero(due)[:_PRODUCTS_AT_ONCE], by_meaning)

        reasons = np.where(listable, "", np.array(KINDS)[kinds.argmax(axis=1)])
        if not listable.any():
            found = ", ".join(np.unique(reasons))
            raise DataError(
                f"all {len(reasons):,} products are withheld ({found}). "
                "Name the categories that may be listed in filters.products.allowed_categories."
            )
        return cls(reasons, kinds[:, np.isin(KINDS, NOT_FOR_CHILDREN)].any(axis=1))

    @property
    def listable(self) -> Indices:
        return np.flatnonzero(self.reasons == "")


class _Evidence:
    """What the products' own texts say: by their words, and by meaning for those read so far."""

    def __init__(self, catalog: Catalog) -> None:
        self.was_read = np.zeros(len(catalog.ids), bool)
        self._catalog = catalog
        self._own_kinds = kinds_by_words(catalog.titles)
        self._clearly_ordinary = np.zeros_like(self._own_kinds)
        self._categories = codes(catalog.categories)
        # Each title counts once in its category. Products with none have nothing in common.
        first = place_in_group(self._categories * len(catalog.ids) + catalog.title_keys) == 0
        self._voters = first & np.array([bool(category) for category in catalog.categories])

    def read(self, products: Indices, by_meaning: GoodsByMeaning) -> None:
        """Add what the titles and descriptions of these products mean."""
        titles = [self._catalog.titles[product] for product in products]
        categories = [self._catalog.categories[product] for product in products]
        scores = by_meaning.scores(titles)
        self._own_kinds[products] |= by_meaning.of_titles(titles, categories, scores)
        self._own_kinds[products] |= by_meaning.of_descriptions(self._catalog.openings(products))
        self._clearly_ordinary[products] = scores < _CLEARLY_ORDINARY
        self.was_read[products] = True

    def kinds(self) -> Kinds:
        """Return each product's kinds. In a `Cellar` of wines, `Reserva 2015` is one too."""
        members = membership(self._categories, self._categories.max() + 1)
        sizes = members.T @ self._voters
        counts = members.T @ (self._own_kinds & self._voters[:, None])
        usual = counts >= np.maximum(_LEAST_TITLES, _LEAST_SHARE * sizes)[:, None]
        hinted = usual[self._categories] & ~self._own_kinds & ~self._clearly_ordinary
        for product, kind in np.argwhere(hinted):
            hinted[product, kind] = not is_excused(KINDS[kind], self._catalog.titles[product])
        return np.asarray(self._own_kinds | hinted)


def _allowed_paths(paths: Collection[Levels], allowed_categories: Sequence[str]) -> set[Levels]:
    """Return the paths that are at or below an allowed category, whatever their letter case."""
    allowed = set()
    for category in allowed_categories:
        levels = split_path(category.casefold())
        below = {
            path for path in paths if join_path(path[: len(levels)]).casefold() == join_path(levels)
        }
        if levels and below:
            allowed |= below
        else:
            log.warning("filters.products.allowed_categories: no product is in %r", category)
    return allowed
