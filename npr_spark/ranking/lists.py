"""Ranked lists of any lengths, for a batch of users."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from npr_spark.core.arrays import Array, top_entries


@dataclass(frozen=True)
class Lists:
    """One entry per listed item, ordered by user, then by rank (from 1)."""

    user: Array
    rank: Array
    item: Array
    score: Array

    @classmethod
    def from_entries(cls, user: Array, item: Array, score: Array, k: int) -> Self:
        """Return each user's k best entries, ties to the lower item."""
        kept, rank = top_entries(user, item, score, k)
        return cls(user[kept], rank, item[kept], score[kept])

    @classmethod
    def from_padded(cls, items: Array, scores: Array, k: int) -> Self:
        """Return the k best of each user's row, in which an item of -1 is padding."""
        user, place = np.nonzero(items >= 0)
        return cls.from_entries(user, items[user, place], scores[user, place], k)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the lists of different users together."""
        none = np.empty(0, dtype=np.int64)
        columns = [(none, none, none, none.astype(np.float32)), *(p._columns() for p in parts)]
        lists = cls(*map(np.concatenate, zip(*columns, strict=True)))
        return lists.where(np.argsort(lists.user, kind="stable"))

    def padded(self, users: int, length: int) -> tuple[Array, Array]:
        """Return items and scores with a row for each user, filled up with -1 and 0."""
        items, scores = np.full((users, length), -1), np.zeros((users, length), dtype=np.float32)
        items[self.user, self.rank - 1], scores[self.user, self.rank - 1] = self.item, self.score
        return items, scores

    def lengths(self, users: int) -> Array:
        """Return the length of each of so many users' lists."""
        return np.bincount(self.user, minlength=users)

    def where(self, entries: Array) -> Self:
        """Return the entries that a mask or some positions choose."""
        return type(self)(*(column[entries] for column in self._columns()))

    def of(self, users: Array) -> Self:
        """Return the same lists, with user n renumbered as `users[n]`."""
        return replace(self, user=users[self.user])

    def _columns(self) -> tuple[Array, Array, Array, Array]:
        return self.user, self.rank, self.item, self.score
