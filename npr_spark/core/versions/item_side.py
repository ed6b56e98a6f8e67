"""All that a worker needs to turn users' rows into lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.torch
import torch

from npr_spark.core.arrays import Array, listed_among
from npr_spark.core.devices import chosen_device
from npr_spark.core.models.attributes import AttributeLifts
from npr_spark.core.models.blend import Blend
from npr_spark.core.models.bpr import BiasedFactors
from npr_spark.core.models.cnpr import BranchMean
from npr_spark.core.models.factors import Factors
from npr_spark.core.models.perceptrons import PerceptronScores
from npr_spark.core.models.popularity import Popularity
from npr_spark.core.models.reranked import Reranked
from npr_spark.core.ranking.scorer import Scorer, Users
from npr_spark.core.ranking.top_k import DEFAULT_MEMORY_MB, top_k
from npr_spark.core.versions import shards

SCORERS: dict[str, type[Scorer]] = {
    scorer.kind: scorer
    for scorer in (Blend, Reranked, BranchMean, BiasedFactors, PerceptronScores, Factors)
}
ATTRIBUTES = "attributes"


@dataclass(frozen=True)
class ItemSide:
    item_ids: pa.Array
    scorer: Scorer
    popularity: Popularity
    attributes: AttributeLifts | None = None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        items = {"item_id": self.item_ids, "likes": self.popularity.like_counts.numpy()}
        pq.write_table(pa.table(items), folder / "items.parquet")
        tensors = {name: value.contiguous() for name, value in self.scorer.tensors().items()}
        safetensors.torch.save_file(tensors, folder / f"{self.scorer.kind}.safetensors")
        if self.attributes:
            (inside := folder / ATTRIBUTES).mkdir()
            pq.write_table(pa.table({"value": self.attributes.values}), inside / "values.parquet")
            lifts = {"lifts": self.attributes.lifts.contiguous()}
            safetensors.torch.save_file(lifts, inside / "lifts.safetensors")

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        items = pq.ParquetFile(folder / "items.parquet").read()
        (weights,) = folder.glob("*.safetensors")
        attributes = None
        if (inside := folder / ATTRIBUTES).is_dir():
            values = pq.ParquetFile(inside / "values.parquet").read()["value"].combine_chunks()
            attributes = AttributeLifts(
                values, **safetensors.torch.load_file(inside / "lifts.safetensors")
            )
        return cls(
            items["item_id"].combine_chunks(),
            SCORERS[weights.stem](**safetensors.torch.load_file(weights)).to(chosen_device(device)),
            Popularity(torch.tensor(items["likes"].to_numpy())),
            attributes,
        )

    def recommend(self, rows: pa.Table, k: int, memory_mb: float = DEFAULT_MEMORY_MB) -> pa.Table:
        """Lists for shard rows. `row` in the result is the user's place in `rows`.

        A row with no vector is ranked by its `attributes`, or else by popularity. An `exclude`
        column lists item ids to leave out besides the likes.
        """
        parts = []
        for source, scorer, chosen, users in self._by_source(rows):
            excluded = users.likes
            if "exclude" in rows.column_names:
                excluded = excluded + listed_among(rows["exclude"].filter(chosen), self.item_ids)
            lists = top_k(scorer, users, excluded, k, memory_mb)
            columns = {
                "row": np.flatnonzero(chosen)[lists.user],
                "rank": lists.rank.astype(np.int32),
                "item_id": self.item_ids.take(lists.item),
                "score": lists.score,
                "source": pa.repeat(source, len(lists.user)),
            }
            parts.append(pa.table(columns))
        return pa.concat_tables(parts)

    def _by_source(self, rows: pa.Table) -> Iterator[tuple[str, Scorer, Array, Users]]:
        def users(chosen: Array) -> Users:
            return shards.from_rows(rows.filter(chosen), len(self.item_ids))

        known = np.array(rows["vector"].is_valid(), dtype=bool)
        yield "model", self.scorer, known, users(known)
        unknown = ~known
        if self.attributes and ATTRIBUTES in rows.column_names:
            vectors = self.attributes.vectors(rows[ATTRIBUTES])
            described = unknown & vectors[:, :-1].any(axis=1)
            newcomers = Users(vectors[described], users(described).likes)
            yield "fold-in", self._by_attributes, described, newcomers
            unknown = unknown & ~described
        yield "fallback", self.popularity, unknown, users(unknown)

    @cached_property
    def _by_attributes(self) -> Scorer:
        assert self.attributes
        return self.attributes.scorer(self.popularity)
