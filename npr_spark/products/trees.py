"""Topic spaces (§3.2): trees of named topics with optional descriptions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from npr_spark.category_paths import Levels, join_path, split_path
from npr_spark.core.arrays import indicator, to_table
from npr_spark.errors import DataError
from npr_spark.limits import TREE_DEPTH
from npr_spark.products.columns import texts
from npr_spark.products.matrices import Floats, Indices


@dataclass(frozen=True)
class TopicTree:
    """Every topic's levels, each parent before its children, and the text that describes it."""

    levels: list[Levels] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str | None, str | None]]) -> Self:
        """Return the tree of (path, description) in any order. Missing parents are implied."""
        described: dict[Levels, set[str]] = defaultdict(set)
        for path, description in rows:
            if len(levels := split_path(path)) > TREE_DEPTH:
                raise DataError(f"the path {join_path(levels)[:60]}… has over {TREE_DEPTH} levels")
            for depth in range(1, len(levels) + 1):
                described[levels[:depth]].add((description or "") if depth == len(levels) else "")
        topics = sorted(described)
        descriptions = [" ".join(sorted(described[topic])).strip() for topic in topics]
        return cls(topics, descriptions)

    @classmethod
    def from_taxonomy(cls, given: Any) -> Self:
        """Return the tree of a table with `path` and, optionally, `description`."""
        table = to_table(given, "taxonomy", ["path"])
        return cls.from_rows(zip(texts(table, "path"), texts(table, "description"), strict=True))

    @classmethod
    def from_brands(cls, given: Any) -> Self:
        """Return the two-layer brand tree (§3.2.2) of `brand`, [`category`, `description`]."""
        table = to_table(given, "brands", ["brand"])
        categories = map(as_one_level, texts(table, "category"))
        brands = map(as_one_level, texts(table, "brand"))
        rows = zip(categories, brands, texts(table, "description"), strict=True)
        return cls.from_rows(
            (join_path([category or "Other", brand]), description)
            for category, brand, description in rows
            if brand
        )

    def with_paths(self, paths: Iterable[str]) -> Self:
        """Return this tree with more topics."""
        return self.from_rows([*self.rows(), *((path, None) for path in paths)])

    def __len__(self) -> int:
        return len(self.levels)

    def rows(self) -> list[tuple[str, str]]:
        """Return each topic's path and description."""
        return list(zip(self.paths, self.descriptions, strict=True))

    def find(self, levels: Levels) -> int | None:
        """Return the topic at a path, whatever its letter case."""
        return self._by_folded_path.get(join_path(levels).casefold())

    @cached_property
    def paths(self) -> list[str]:
        """Each topic's levels, joined."""
        return [join_path(levels) for levels in self.levels]

    @cached_property
    def names(self) -> list[str]:
        """Each topic's last level."""
        return [levels[-1] for levels in self.levels]

    @cached_property
    def layers(self) -> Indices:
        """Topics x layers: the ancestor in each layer. A shallow topic repeats itself (§3.3.1)."""
        number = {levels: topic for topic, levels in enumerate(self.levels)}
        height = max(map(len, self.levels), default=1)
        ancestors = [number[levels[: n + 1]] for levels in self.levels for n in range(height)]
        return np.array(ancestors, np.int64).reshape(len(self), height)

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """Topics x topics: 1 for the topic itself and for each of its ancestors."""
        topics = np.repeat(np.arange(len(self)), self.layers.shape[1])
        return indicator(topics, self.layers.ravel(), (len(self), len(self)))

    @cached_property
    def leaves(self) -> Indices:
        """The topics that have no children."""
        return np.flatnonzero(self.ancestors.sum(axis=0) == 1)

    @cached_property
    def sizes(self) -> Floats:
        """The number of leaves under each topic."""
        return np.asarray(self.ancestors[self.leaves].sum(axis=0), np.float32)

    @cached_property
    def _by_folded_path(self) -> dict[str, int]:
        return {path.casefold(): topic for topic, path in enumerate(self.paths)}


def as_one_level(name: str) -> str:
    """Return a name with anything that would split it into levels replaced by a space."""
    return " ".join(split_path(name))
