"""Finds the products that no list may hold, by their words and by their meaning."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.category_paths import Levels, join_path, split_path
from npr_spark.core.arrays import place_in_group
from npr_spark.errors import DataError
from npr_spark.products.candidates import Candidates
from npr_spark.products.catalog import Catalog, factorize
from npr_spark.products.matrices import Indices, Mask, membership
from npr_spark.products.safety.goods import (
    KINDS,
    REASONS,
    GoodsClassifier,
    is_excused,
    kinds_by_words,
    kinds_of_paths,
)
from npr_spark.products.text.embeddings import Embeddings

NOT_FOR_CHILDREN = ("adult", "underwear", "intimate", "swimwear")
#: The text model reads all of a catalog this small. Of a larger one, it reads the candidates.
_SMALL_CATALOG = 20_000
_PRODUCTS_PER_BATCH = 20_000
#: So many of a category's titles, and this share, are a hint that the rest are of their kind.
_MIN_TITLES, _MIN_SHARE = 3, 0.7
#: That hint does not count for a title that scores less than this.
_CLEARLY_ORDINARY = 0.03

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Withheld:
    """The products that are in no list, and those that are not for every user."""

    ids: pa.Array
    #: The reason for each of the `ids`.
    reasons: pa.Array
    #: The ids of the products that a user with words about children does not get.
    not_for_children: pa.Array


def find_withheld(
    catalog: Catalog,
    embeddings: Embeddings | None,
    allowed_categories: Sequence[str],
    select: Callable[[Indices], Candidates],
) -> tuple[Withheld, Candidates]:
    """Return the withheld products, and the candidates that `select` picks among the others.

    A product is judged by its text, its own category and the topic that it was put in. The text
    model reads every final candidate: those that replace withheld ones are read in turn.
    """
    classifier = GoodsClassifier(embeddings) if embeddings else None
    topics = catalog.tree.levels
    pairs = list(zip(catalog.categories, (topics[n] for n in catalog.topics), strict=True))
    path_kinds = kinds_of_paths({*catalog.categories, *topics}, classifier)
    by_path = np.array([path_kinds[own] | path_kinds[placed] for own, placed in pairs])
    allowed_paths = _allowed_paths({path for pair in pairs for path in pair}, allowed_categories)
    allowed = np.array([not allowed_paths.isdisjoint(pair) for pair in pairs])

    evidence = _Evidence(catalog)
    while True:
        kinds = by_path | evidence.kinds()
        listable = allowed | ~kinds[:, : len(REASONS)].any(axis=1)
        due = ~evidence.was_read
        if classifier and len(due) > _SMALL_CATALOG:
            due &= np.array(pc.is_in(catalog.ids, select(np.flatnonzero(listable)).ids))
        if not (classifier and due.any()):
            break
        evidence.read(np.flatnonzero(due)[:_PRODUCTS_PER_BATCH], classifier)

    reasons = np.array(KINDS)[kinds[~listable].argmax(axis=1)].tolist()
    if not listable.any():
        raise DataError(
            f"all {len(reasons):,} products are withheld ({', '.join(sorted(set(reasons)))}). "
            "Name the categories that may be listed in filters.products.allowed_categories."
        )
    not_for_children = listable & kinds[:, np.isin(KINDS, NOT_FOR_CHILDREN)].any(axis=1)
    withheld = Withheld(
        catalog.ids.filter(pa.array(~listable)),
        pa.array(reasons, pa.string()),
        catalog.ids.filter(pa.array(not_for_children)),
    )
    return withheld, select(np.flatnonzero(listable))


class _Evidence:
    """What the products' own texts say: by their words, and by meaning for those read so far."""

    def __init__(self, catalog: Catalog) -> None:
        self.was_read = np.zeros(len(catalog.ids), bool)
        self._catalog = catalog
        self._own_kinds = kinds_by_words(catalog.titles)
        self._clearly_ordinary = np.zeros_like(self._own_kinds)
        self._categories = factorize(catalog.categories)
        # Each title counts once in its category. Products with none have nothing in common.
        first = place_in_group(self._categories * len(catalog.ids) + catalog.title_keys) == 0
        self._voters = first & np.array([bool(category) for category in catalog.categories])

    def read(self, products: Indices, classifier: GoodsClassifier) -> None:
        """Add what the titles and descriptions of these products mean."""
        titles = [self._catalog.titles[product] for product in products]
        categories = [self._catalog.categories[product] for product in products]
        scores = classifier.scores(titles)
        self._own_kinds[products] |= classifier.of_titles(titles, categories, scores)
        descriptions = self._catalog.short_descriptions(products)
        self._own_kinds[products] |= classifier.of_descriptions(descriptions)
        self._clearly_ordinary[products] = scores < _CLEARLY_ORDINARY
        self.was_read[products] = True

    def kinds(self) -> Mask:
        """Return each product's kinds. In a `Cellar` of wines, `Reserva 2015` is one too."""
        members = membership(self._categories, self._categories.max() + 1)
        sizes = members.T @ self._voters
        counts = members.T @ (self._own_kinds & self._voters[:, None])
        usual = counts >= np.maximum(_MIN_TITLES, _MIN_SHARE * sizes)[:, None]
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
