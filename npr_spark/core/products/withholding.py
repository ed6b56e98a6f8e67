"""Finds the products that no list may hold, by their words and by their meaning."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from npr_spark.errors import DataError
from npr_spark.core.products.arrays import Indices
from npr_spark.core.products.catalog import Catalog
from npr_spark.core.products.goods import Kinds, kinds_of_paths, kinds_of_titles
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.trees import Levels, join_path, split_path

#: In order: a product of two kinds is withheld as the first.
REASONS = ("adult", "underwear", "intimate", "weapons", "tobacco", "alcohol", "medical")
NOT_FOR_CHILDREN = ("adult", "underwear", "intimate", "swimwear")
#: So many of its titles, and this share, make a whole category of one kind.
_LEAST_TITLES, _LEAST_SHARE = 3, 0.6

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Withholding:
    """What applies to each product of a catalog, in the catalog's order."""

    #: Why the product is withheld, or "" if it may be listed.
    reasons: NDArray[np.str_]
    not_for_children: NDArray[np.bool_]

    @classmethod
    def judge(
        cls, catalog: Catalog, meanings: Meanings | None, allowed_categories: Sequence[str]
    ) -> Self:
        """Judge each product by its title, its own category and the topic that it was put in."""
        topics = [split_path(path) for path in catalog.tree.paths]
        placed = [topics[topic] for topic in catalog.topics]
        by_path = kinds_of_paths({*catalog.categories, *placed}, meanings)
        by_title = kinds_of_titles(catalog.titles, meanings)
        allowed = _allowed_paths(by_path, allowed_categories)
        by_company = _kinds_of_most(catalog.categories, catalog.titles, by_title)

        reasons, not_for_children = [], []
        for title, category, topic in zip(catalog.titles, catalog.categories, placed, strict=True):
            kinds = by_title[title] | by_path[category] | by_path[topic] | by_company[category]
            if category in allowed or topic in allowed:
                reasons.append("")
            else:
                reasons.append(next((reason for reason in REASONS if reason in kinds), ""))
            not_for_children.append(not kinds.isdisjoint(NOT_FOR_CHILDREN))
        if all(reasons):
            raise DataError(
                f"all {len(reasons):,} products are withheld, as {', '.join(sorted(set(reasons)))}. "
                "Name the categories that may be listed in filters.products.allowed_categories."
            )
        return cls(np.array(reasons), np.array(not_for_children))

    @property
    def listable(self) -> Indices:
        return np.flatnonzero(self.reasons == "")


def _kinds_of_most(
    categories: Sequence[Levels], titles: Sequence[str], by_title: dict[str, Kinds]
) -> dict[Levels, Kinds]:
    """Return the kinds that most titles in each category have: a `Cellar` full of wine is alcohol."""
    sizes, counts = Counter[Levels](), defaultdict[Levels, Counter[str]](Counter)
    for category, title in set(zip(categories, titles, strict=True)):
        sizes[category] += 1
        # Products with no category have nothing in common.
        if category:
            counts[category].update(by_title[title])
    return {
        category: frozenset(
            kind
            for kind, count in counts[category].items()
            if count >= max(_LEAST_TITLES, _LEAST_SHARE * size)
        )
        for category, size in sizes.items()
    }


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
