"""Topic spaces (§3.2): trees of named topics with optional descriptions."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from npr_spark.core.arrays import indicator
from npr_spark.errors import DataError
from npr_spark.limits import TREE_DEPTH

Levels = tuple[str, ...]

_SEPARATOR = re.compile(r'>+|",\s*"')
_WRAPPING = re.compile(r'^(\[" ?)+|( ?"\])+$')


def split_path(path: str | None) -> Levels:
    """The levels of `A > B`, `A >> B`, `["A >> B"]` or `["A", "B"]`."""
    levels = (_WRAPPING.sub("", " ".join(level.split())) for level in _SEPARATOR.split(path or ""))
    return tuple(filter(None, levels))


def join_path(levels: Iterable[str]) -> str:
    return " > ".join(levels)


@dataclass(frozen=True)
class TopicTree:
    """Every topic's path, each parent before its children, and the text that describes it."""

    paths: list[str]
    descriptions: list[str]

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[str | None, str | None]]) -> Self:
        """From (path, description) in any order. Parents that have no row are implied."""
        texts: dict[Levels, set[str]] = defaultdict(set)
        for path, description in rows:
            if len(levels := split_path(path)) > TREE_DEPTH:
                raise DataError(f"the path {join_path(levels)[:60]}… has over {TREE_DEPTH} levels")
            for depth in range(1, len(levels) + 1):
                texts[levels[:depth]].add((description or "") if depth == len(levels) else "")
        topics = sorted(texts)
        descriptions = [" ".join(sorted(texts[topic])).strip() for topic in topics]
        return cls([join_path(topic) for topic in topics], descriptions)

    @classmethod
    def from_brands(cls, rows: Iterable[tuple[str | None, str | None, str | None]]) -> Self:
        """The two-layer brand tree (§3.2.2) from (category, brand, description)."""

        def one_level(text: str | None) -> str:
            return " ".join(split_path(text))

        return cls.from_rows(
            (join_path([one_level(category) or "Other", one_level(brand)]), description)
            for category, brand, description in rows
            if one_level(brand)
        )

    def __len__(self) -> int:
        return len(self.paths)

    def rows(self) -> list[tuple[str, str]]:
        return list(zip(self.paths, self.descriptions, strict=True))

    def find(self, levels: Levels) -> int | None:
        """The topic at a path, whatever its letter case."""
        return self._by_folded_path.get(join_path(levels).casefold())

    @cached_property
    def names(self) -> list[str]:
        return [path.rpartition(" > ")[2] for path in self.paths]

    @cached_property
    def layers(self) -> NDArray[np.int64]:
        """Topics x layers: the ancestor in each layer. A shallow topic repeats itself (§3.3.1)."""
        number = {path: topic for topic, path in enumerate(self.paths)}
        height = max((path.count(" > ") + 1 for path in self.paths), default=1)
        layers = np.empty((len(self), height), np.int64)
        for topic, path in enumerate(self.paths):
            depth = path.count(" > ")
            if depth:
                layers[topic] = layers[number[path.rpartition(" > ")[0]]]
            layers[topic, depth:] = topic
        return layers

    @cached_property
    def lineage(self) -> sparse.csr_array:
        """Topics x topics: 1 for the topic itself and for each of its ancestors."""
        topics = np.repeat(np.arange(len(self)), self.layers.shape[1])
        return indicator(topics, self.layers.ravel(), (len(self), len(self)))

    @cached_property
    def leaves(self) -> NDArray[np.int64]:
        return np.flatnonzero(self.lineage.sum(axis=0) == 1)

    @cached_property
    def sizes(self) -> NDArray[np.float32]:
        """The number of leaves under each topic."""
        return np.asarray(self.lineage[self.leaves].sum(axis=0), np.float32)

    @cached_property
    def _by_folded_path(self) -> dict[str, int]:
        return {path.casefold(): topic for topic, path in enumerate(self.paths)}
