"""The rules without Spark, as scoring applies them and a registered model stores them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from npr_spark.core.arrays import Array
from npr_spark.ids import bucket_of

LISTING_FILE, DELETED_FILE = "listing.parquet", "deleted_users.parquet"
EXCLUSIONS_FILE = "exclusions.parquet"
EXCLUSIONS = pa.schema(dict.fromkeys(["user_id", "item_id", "owner_id"], pa.string()))
CACHED_BUCKETS = 8

UserId = str | int | None


def hashed(user_id: str | int) -> str:
    """Return what a model keeps of a deleted user: enough to refuse them, and not their id."""
    return hashlib.sha256(str(user_id).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Listing:
    """The items or products that may be listed, and the rules that depend on the user."""

    items: pa.Table
    """`item_id`, and `owner_id` if items have owners. Both are text."""
    per_owner: int = 0
    own_uploads: bool = False
    deleted_users: frozenset[str] = frozenset()
    """Each is `hashed`."""
    exclusions: Path | None = None
    """A file with the columns of EXCLUSIONS, and a row group for each bucket of users."""

    def save(self, folder: Path) -> None:
        """Write all but the exclusions, which may be too many to hold."""
        settings = json.dumps({"per_owner": self.per_owner, "own_uploads": self.own_uploads})
        items = self.items.replace_schema_metadata({"filters": settings})
        hashes = pa.array(sorted(self.deleted_users), pa.string())
        pq.write_table(items, folder / LISTING_FILE)
        pq.write_table(pa.table({"sha256": hashes}), folder / DELETED_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """Return a model's listing. One of release 0.4 may have none, or only its items."""
        if not (folder / LISTING_FILE).exists():
            return None
        items, exclusions = pq.ParquetFile(folder / LISTING_FILE).read(), folder / EXCLUSIONS_FILE
        deleted = []
        if (folder / DELETED_FILE).exists():
            deleted = pq.ParquetFile(folder / DELETED_FILE).read()["sha256"].to_pylist()
        return cls(
            items.cast(pa.schema(dict.fromkeys(items.column_names, pa.string()))),
            **json.loads(items.schema.metadata[b"filters"]),
            deleted_users=frozenset(deleted),
            exclusions=exclusions if exclusions.exists() else None,
        )

    def within(self, other: Self) -> Self:
        """Return a listing that allows only what both do."""
        return replace(
            self,
            items=self.items.filter(other.allows(self.items["item_id"])),
            per_owner=min(filter(None, (self.per_owner, other.per_owner)), default=0),
            own_uploads=self.own_uploads and other.own_uploads,
            deleted_users=self.deleted_users | other.deleted_users,
        )

    def allows(self, item_ids: pa.Array) -> Array:
        """Return, for each id, whether it may be listed."""
        return np.array(pc.is_in(item_ids.cast(pa.string()), self.items["item_id"]), dtype=bool)

    def owner_numbers(self, item_ids: pa.Array) -> Array | None:
        """Return a number from 0 for each id's owner, or None if there is no cap by owner."""
        if not (self.per_owner and "owner_id" in self.items.column_names):
            return None
        place = pc.index_in(item_ids.cast(pa.string()), self.items["item_id"])
        owners = self.items["owner_id"].take(place).combine_chunks()
        return np.asarray(owners.dictionary_encode(null_encoding="encode").indices, np.int64)

    def is_deleted(self, user_id: UserId) -> bool:
        """Return whether a user is on the list of deleted users."""
        return user_id is not None and hashed(user_id) in self.deleted_users

    def barred(self, user_ids: Sequence[UserId]) -> list[list[str]]:
        """Return the item ids that each user may not be shown, as text."""
        users = [str(user) for user in user_ids if user is not None]
        by_user = {user: [] if self.own_uploads else self._uploads(user) for user in users}
        for row in self._exclusions_of(users):
            by_user[row["user_id"]] += filter(None, [row["item_id"]])
            by_user[row["user_id"]] += self._uploads(row["owner_id"])
        return [[] if user is None else by_user[str(user)] for user in user_ids]

    def _exclusions_of(self, users: Sequence[str]) -> list[dict[str, str]]:
        if not (self.exclusions and users):
            return []
        if not (count := pq.read_metadata(self.exclusions).num_row_groups):
            return []
        changed_at, found = self.exclusions.stat().st_mtime_ns, []
        for bucket in {bucket_of(user, count) for user in users}:
            rows = _read_bucket(self.exclusions, bucket, changed_at)
            found += rows.filter(pc.is_in(rows["user_id"], pa.array(users))).to_pylist()
        return found

    def _uploads(self, owner_id: str) -> list[str]:
        return list(self._by_owner.get(owner_id, ()))

    @cached_property
    def _by_owner(self) -> dict[str, list[str]]:
        if "owner_id" not in self.items.column_names:
            return {}
        groups = self.items.drop_null().group_by("owner_id").aggregate([("item_id", "list")])
        owners, items = groups["owner_id"].to_pylist(), groups["item_id_list"].to_pylist()
        return dict(zip(owners, items, strict=True))


@lru_cache(CACHED_BUCKETS)
def _read_bucket(exclusions: Path, bucket: int, changed_at: int) -> pa.Table:
    """Return a bucket of exclusions. `changed_at` makes a takedown's new file miss the cache."""
    with pq.ParquetFile(exclusions) as file:
        return file.read_row_group(bucket)
