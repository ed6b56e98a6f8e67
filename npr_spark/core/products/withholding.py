"""Finds the products that no list may hold, by their words and by their meaning."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from npr_spark.core.products.arrays import Indices
from npr_spark.core.products.catalog import Catalog
from npr_spark.core.products.goods import kinds_of_paths, kinds_of_titles
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.trees import Levels, join_path, split_path
from npr_spark.errors import DataError

#: In order: a product of two kinds is withheld as the first.
REASONS = ("adult", "underwear", "intimate", "weapons", "tobacco", "alcohol", "medical")
NOT_FOR_CHILDREN = ("adult", "underwear", "intimate", "swimwear")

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
        by_title = kinds_of_titles(catalog.titles, catalog.categories, meanings)
        allowed = _allowed_paths(by_path, allowed_categories)

        reasons, not_for_children = [], []
        for title_kinds, category, topic in zip(by_title, catalog.categories, placed, strict=True):
            kinds = title_kinds | by_path[category] | by_path[topic]
            if category in allowed or topic in allowed:
                reasons.append("")
            else:
                reasons.append(next((reason for reason in REASONS if reason in kinds), ""))
            not_for_children.append(not kinds.isdisjoint(NOT_FOR_CHILDREN))
        if all(reasons):
            found = ", ".join(sorted(set(reasons)))
            raise DataError(
                f"all {len(reasons):,} products are withheld ({found}). "
                "Name the categories that may be listed in filters.products.allowed_categories."
            )
        return cls(np.array(reasons), np.array(not_for_children))

    @property
    def listable(self) -> Indices:
        return np.flatnonzero(self.reasons == "")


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
