"""All that a worker needs to turn users' rows into lists."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import safetensors.torch
import torch
from scipy import sparse

from npr_spark.core.arrays import Column, indicator
from npr_spark.core.devices import chosen_device
from npr_spark.core.models.blend import Blend
from npr_spark.core.models.cnpr import BranchMean
from npr_spark.core.models.factors import Factors
from npr_spark.core.models.popularity import Popularity
from npr_spark.core.models.reranked import Reranked
from npr_spark.core.ranking.scorer import Scorer, Users
from npr_spark.core.ranking.top_k import DEFAULT_MEMORY_MB, top_k
from npr_spark.core.versions import shards

SCORERS: dict[str, type[Scorer]] = {
    scorer.kind: scorer for scorer in (Blend, Reranked, BranchMean, Factors)
}


@dataclass(frozen=True)
class ItemSide:
    item_ids: pa.Array
    scorer: Scorer
    popularity: Popularity

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        items = {"item_id": self.item_ids, "likes": self.popularity.like_counts.numpy()}
        pq.write_table(pa.table(items), folder / "items.parquet")
        tensors = {name: value.contiguous() for name, value in self.scorer.tensors().items()}
        safetensors.torch.save_file(tensors, folder / f"{self.scorer.kind}.safetensors")

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        items = pq.ParquetFile(folder / "items.parquet").read()
        (weights,) = folder.glob("*.safetensors")
        return cls(
            items["item_id"].combine_chunks(),
            SCORERS[weights.stem](**safetensors.torch.load_file(weights)).to(chosen_device(device)),
            Popularity(torch.tensor(items["likes"].to_numpy())),
        )

    def recommend(self, rows: pa.Table, k: int, memory_mb: float = DEFAULT_MEMORY_MB) -> pa.Table:
        """Lists for shard rows. A row with no vector gets the most popular items.

        `row` in the result is the user's place in `rows`. An `exclude` column, if there is one,
        lists item ids to leave out besides the likes.
        """
        known = np.array(rows["vector"].is_valid(), dtype=bool)
        sources = [("model", self.scorer, known), ("fallback", self.popularity, ~known)]
        parts = []
        for source, scorer, chosen in sources:
            some = rows.filter(chosen)
            users = shards.from_rows(some, len(self.item_ids))
            lists = top_k(scorer, users, self._excluded(some, users), k, memory_mb)
            columns = {
                "row": np.flatnonzero(chosen)[lists.user],
                "rank": lists.rank.astype(np.int32),
                "item_id": self.item_ids.take(lists.item),
                "score": lists.score,
                "source": pa.repeat(source, len(lists.user)),
            }
            parts.append(pa.table(columns))
        return pa.concat_tables(parts)

    def _excluded(self, rows: pa.Table, users: Users) -> sparse.csr_array:
        if "exclude" not in rows.column_names:
            return users.likes
        return users.likes + self._indicator(rows["exclude"])

    def _indicator(self, id_lists: Column) -> sparse.csr_array:
        items = np.asarray(pc.index_in(pc.list_flatten(id_lists), self.item_ids).fill_null(-1))
        rows = np.asarray(pc.list_parent_indices(id_lists))
        return indicator(rows[items >= 0], items[items >= 0], (len(id_lists), len(self.item_ids)))
