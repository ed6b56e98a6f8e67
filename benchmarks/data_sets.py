"""A benchmark's data set, and the one evaluator that scores every method's lists."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from npr_spark.core.arrays import Array, indicator
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Scorer, Users
from npr_spark.ranking.top_k import top_k

K = 20
VALIDATION_SHARE, VALIDATION_USERS = 0.15, 5000

Scores = Callable[[Array], Array]
"""From user indices to a row of item scores for each."""


@dataclass(frozen=True)
class DataSet:
    """A folder with likes.parquet, test.parquet and, optionally, items.parquet."""

    folder: Path
    user_ids: pa.Array
    item_ids: pa.Array
    items: pa.Table
    likes: sparse.csr_array
    held_out: sparse.csr_array

    @classmethod
    def load(cls, folder: Path) -> Self:
        likes, test = (pq.read_table(folder / f"{name}.parquet") for name in ("likes", "test"))
        user_ids, liked = (
            pa.array(np.union1d(likes[column], test[column])) for column in ("user_id", "item_id")
        )
        listed = folder / "items.parquet"
        items = pq.read_table(listed) if listed.exists() else pa.table({"item_id": liked})
        item_ids = items["item_id"].combine_chunks()

        def matrix(rows: pa.Table) -> sparse.csr_array:
            places = _places(rows["user_id"], user_ids), _places(rows["item_id"], item_ids)
            return indicator(*places, (len(user_ids), len(item_ids)))

        return cls(folder.resolve(), user_ids, item_ids, items, matrix(likes), matrix(test))

    @classmethod
    def all_in(cls, folder: Path) -> list[Self]:
        return [cls.load(file.parent) for file in sorted(folder.glob("*/test.parquet"))]

    def sources(self) -> dict[str, str]:
        files = {name: self.folder / f"{name}.parquet" for name in ("likes", "items")}
        return {name: str(file) for name, file in files.items() if file.exists()}

    def for_tuning(self) -> Self:
        """Some of the likes take the test file's place."""
        rng = np.random.default_rng(0)
        user, item = self.likes.nonzero()
        hidden = rng.random(len(user)) < VALIDATION_SHARE
        scored = hidden & np.isin(user, rng.permutation(len(self.user_ids))[:VALIDATION_USERS])
        return replace(
            self,
            likes=indicator(user[~hidden], item[~hidden], self.likes.shape),
            held_out=indicator(user[scored], item[scored], self.likes.shape),
        )

    def tested_users(self) -> Array:
        return np.flatnonzero(np.diff(self.held_out.indptr))

    def quality(self, lists: Lists) -> dict[str, float]:
        """`lists.user` counts the tested users."""
        metrics = per_user(lists, self.held_out[self.tested_users()], K)
        return {name: float(metrics[name].mean()) for name in ("recall", "ndcg")}

    def quality_of_scores(self, scores: Scores) -> dict[str, float]:
        return self.quality(brute_force(scores, self.tested_users(), self.likes))

    def quality_of_scorer(self, scorer: Scorer) -> dict[str, float]:
        users = Users.from_likes(self.likes[self.tested_users()])
        return self.quality(top_k(scorer, users, users.likes, K))

    def quality_of_table(self, table: Path) -> dict[str, float]:
        return self.quality(self.lists_in(table))

    def lists_in(self, table: Path) -> Lists:
        """A new Delta table, whose folder holds one version."""
        rows = pq.read_table(table)
        user = _places(rows["user_id"], self.user_ids.take(self.tested_users()))
        columns = user, rows["rank"], _places(rows["item_id"], self.item_ids), rows["score"]
        return Lists(*map(np.asarray, columns)).where(user >= 0)


def _places(ids: pa.ChunkedArray, among: pa.Array) -> Array:
    return np.asarray(pc.index_in(ids, among).fill_null(-1), dtype=np.int64)


def brute_force(scores: Scores, users: Array, excluded: sparse.csr_array) -> Lists:
    """Top-k lists by NumPy alone, so that no peer depends on our ranker."""
    items, values = [], []
    for some in np.array_split(users, len(users) // 128 + 1):
        block = scores(some)
        block[excluded[some].nonzero()] = -np.inf
        best = np.argpartition(block, -K)[:, -K:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
        items.append(best)
        values.append(np.take_along_axis(block, best, 1))
    user, place = np.indices((len(users), K)).reshape(2, -1)
    return Lists(user, place + 1, np.vstack(items).ravel(), np.vstack(values).ravel())
