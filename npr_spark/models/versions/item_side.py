"""All that a worker needs to turn users' rows into lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from scipy import sparse
from torch.nn import functional as F

from npr_spark.core.array_files import load_fields, load_object, save_fields, save_object
from npr_spark.core.arrays import (
    Array,
    from_places,
    indicator,
    listed_among,
    places_among,
    to_places,
    unit_rows,
)
from npr_spark.core.devices import chosen_device
from npr_spark.errors import DataError
from npr_spark.models.attribute_lifts import AttributeLifts
from npr_spark.models.versions import shards
from npr_spark.models.versions.manifest import ITEMS_FILE
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.owner_cap import capped_lists
from npr_spark.ranking.scorer import Factors, Popularity, Scorer, Users
from npr_spark.ranking.top_k import DEFAULT_MEMORY_MB, top_k

ATTRIBUTES, SCORER = "attributes", "scorer"


@dataclass(frozen=True)
class Constraints:
    """What every list has to obey. Each array has a value for each item."""

    eligible: Array | None = None
    owners: Array | None = None
    per_owner: int = 0


@dataclass(frozen=True)
class ItemSide:
    """A fitted model less its users: the items' ids, the scorer and the fallbacks."""

    item_ids: pa.Array
    scorer: Scorer
    popularity: Popularity
    attributes: AttributeLifts | None = None
    rules: Constraints = field(default_factory=Constraints)

    def save(self, folder: Path) -> None:
        """Write it to a new folder."""
        folder.mkdir(parents=True)
        items = {"item_id": self.item_ids, "likes": self.popularity.like_counts.numpy()}
        pq.write_table(pa.table(items), folder / ITEMS_FILE)
        save_object(self.scorer, folder / SCORER)
        if self.attributes:
            save_fields(self.attributes, folder / ATTRIBUTES)

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        """Read what `save` wrote. `load_item_side` also reads the format before it."""
        item_ids, popularity = read_items(folder)
        scorer = load_object(Scorer, folder / SCORER).to(chosen_device(device))
        described = (folder / ATTRIBUTES).is_dir()
        attributes = load_fields(AttributeLifts, folder / ATTRIBUTES) if described else None
        return cls(item_ids, scorer, popularity, attributes)

    def with_items(self, ids: pa.Array, contexts: Mapping[str, Array]) -> Self:
        """Return it with items that came after training, from their rows of each context."""
        counts, device, lifts = self.popularity.like_counts, self.scorer.device, self.attributes
        rows = {name: torch.from_numpy(each).to(device) for name, each in contexts.items()}
        return replace(
            self,
            item_ids=pa.concat_arrays([self.item_ids, ids]),
            scorer=self.scorer.with_items(rows, counts.to(device)),
            popularity=Popularity(F.pad(counts, (0, len(ids)))),
            attributes=lifts and replace(lifts, lifts=F.pad(lifts.lifts, (0, 0, 0, len(ids)))),
        )

    def similar(self, items: Array, k: int, memory_mb: float = DEFAULT_MEMORY_MB) -> pa.Table:
        """Return the k nearest other items to each of these item indices that is eligible."""
        if self._by_cosine is None:
            raise DataError("this model has no item vectors to find similar items by")
        items = items if self.rules.eligible is None else items[self.rules.eligible[items]]
        own = indicator(np.arange(len(items)), items, (len(items), len(self.item_ids)))
        lists = self._ranked(self._by_cosine, _as_items(self._by_cosine, own), own, k, memory_mb)
        ids = self.item_ids.take(items[lists.user]), self.item_ids.take(lists.item)
        return pa.table(
            {"item_id": ids[0], "rank": lists.rank, "similar_id": ids[1], "score": lists.score}
        )

    def recommend(self, rows: pa.Table, k: int, memory_mb: float = DEFAULT_MEMORY_MB) -> pa.Table:
        """Return lists for shard rows. `row` in the result is the user's place in `rows`.

        `liked` holds all of a user's item ids as they are today, the latest first. Unless it is
        null, it replaces the stored likes. `exclude` holds other ids to leave out.
        A row with no vector is ranked by `liked`, by its `attributes`, or by popularity.
        """
        parts = []
        for source, scorer, chosen, users in self._by_source(rows):
            excluded = users.likes
            if "exclude" in rows.column_names:
                excluded = excluded + listed_among(rows["exclude"].filter(chosen), self.item_ids)
            lists = self._ranked(scorer, users, excluded, k, memory_mb)
            columns = {
                "row": np.flatnonzero(chosen)[lists.user],
                "rank": lists.rank.astype(np.int32),
                "item_id": self.item_ids.take(lists.item),
                "score": lists.score,
                "source": pa.repeat(source, len(lists.user)),
            }
            parts.append(pa.table(columns))
        return pa.concat_tables(parts)

    def users(self, rows: pa.Table) -> Users:
        """Return the users of shard rows, with `liked` in place of the stored likes where given."""
        stored = Users(*shards.from_rows(rows, len(self.item_ids)))
        if "liked" not in rows.column_names:
            return stored
        not_given = np.array(rows["liked"].is_null(), dtype=np.float32)
        kept = stored.likes.multiply(not_given[:, None]).tocsr()
        return Users(stored.vectors, kept + places_among(rows["liked"], self.item_ids))

    def with_stored_likes(self, rows: pa.Table) -> pa.Table:
        """Return shard rows whose `liked` also holds the stored likes, after those given.

        It is for callers of `recommend` who know only a user's latest likes.
        """
        if "liked" not in rows.column_names:
            return rows
        stored = self.ids_of(to_places(rows["likes"], len(self.item_ids)))
        merged = [
            list(dict.fromkeys((latest or []) + earlier))
            for latest, earlier in zip(rows["liked"].to_pylist(), stored.to_pylist(), strict=True)
        ]
        return rows.drop_columns("liked").append_column("liked", pa.array(merged, stored.type))

    def ids_of(self, likes: sparse.csr_array) -> pa.ListArray:
        """Return each user's likes as a list of item ids, the latest first."""
        ordered = from_places(likes)
        return pa.ListArray.from_arrays(ordered.offsets, self.item_ids.take(ordered.values))

    def _ranked(
        self, scorer: Scorer, users: Users, excluded: sparse.csr_array, k: int, memory_mb: float
    ) -> Lists:
        rank = partial(top_k, scorer, memory_mb=memory_mb, eligible=self.rules.eligible)
        if self.rules.owners is None:
            return rank(users, excluded, k)
        return capped_lists(rank, users, excluded, k, self.rules.owners, self.rules.per_owner)

    def _by_source(self, rows: pa.Table) -> Iterator[tuple[str, Scorer, Array, Users]]:
        """Yield each way to rank: its `source`, its scorer, the rows it takes and their users."""
        known = np.array(rows["vector"].is_valid(), dtype=bool)
        yield "model", self.scorer, known, self.users(rows.filter(known))
        left, held = ~known, np.zeros((len(rows), 0), dtype=np.float32)
        if self.attributes and ATTRIBUTES in rows.column_names:
            held = listed_among(rows[ATTRIBUTES], self.attributes.values).toarray()
        elif self.attributes:
            held = np.zeros((len(rows), len(self.attributes.values)), dtype=np.float32)
        if "liked" in rows.column_names and left.any():
            likes = places_among(rows["liked"], self.item_ids)
            active = left & (np.diff(likes.indptr) > 0)
            if self.scorer.folds_in:
                yield "fold-in", self.scorer, active, Users(held[active], likes[active])
                left = left & ~active
            elif self._by_cosine is not None:
                yield "fold-in", self._by_cosine, active, _as_items(self._by_cosine, likes[active])
                left = left & ~active
        if (described := left & held.any(axis=1)).any():
            vectors = np.column_stack([held[described], np.ones(described.sum(), np.float32)])
            likes = self.users(rows.filter(described)).likes
            yield "fold-in", self._by_attributes, described, Users(vectors, likes)
            left = left & ~described
        yield "fallback", self.popularity, left, self.users(rows.filter(left))

    @cached_property
    def _by_cosine(self) -> Factors | None:
        vectors = self.scorer.item_vectors(np.arange(len(self.item_ids)))
        return None if vectors is None else Factors(F.normalize(vectors))

    @cached_property
    def _by_attributes(self) -> Factors:
        """Naive Bayes: the log lifts of a user's attributes, plus an item's log popularity."""
        assert self.attributes
        popularity = self.popularity.like_counts.float().log1p()
        return Factors(torch.column_stack([self.attributes.lifts, popularity]))


def read_items(folder: Path) -> tuple[pa.Array, Popularity]:
    """Return the ids and the like counts that an item side's folder holds."""
    items = pq.ParquetFile(folder / ITEMS_FILE).read()
    return items["item_id"].combine_chunks(), Popularity(torch.tensor(items["likes"].to_numpy()))


def _as_items(cosine: Factors, likes: sparse.csr_array) -> Users:
    """Return users whose vectors are the mean direction of their likes."""
    return Users(unit_rows(likes.sign() @ cosine.vectors.cpu().numpy()), likes)
