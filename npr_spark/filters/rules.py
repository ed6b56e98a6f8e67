"""One catalog's rules, resolved: what they allow, and how lists are cut to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.errors import NprSparkError
from npr_spark.filters.listing import EXCLUSIONS, EXCLUSIONS_FILE, Listing, hashed
from npr_spark.ids import key_of
from npr_spark.storage.delta import Table
from npr_spark.storage.metadata import TableMetadata
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.transforms import hashing
from npr_spark.transforms.list_filters import closed_up, matching, without

EXCLUSIONS_PER_BUCKET = 500_000
REASONS = pa.schema({"item_id": pa.string(), "reason": pa.string()})


@dataclass(frozen=True)
class Catalog:
    """The names that differ between the images and the products."""

    section: Literal["images", "products"]
    """Under `filters`."""
    table: Literal["items", "products"]
    """Also its source's name."""
    id_column: str
    lists: str


IMAGES = Catalog("images", "items", "item_id", IMAGE_LISTS)
PRODUCTS = Catalog("products", "products", "product_id", PRODUCT_LISTS)


@dataclass(frozen=True)
class Rules:
    """The filters of one catalog, as they are now. Every id here is text.

    Products are called items too. A filter whose input cannot be read is among the `faults`, and
    the others still apply. A takedown goes on with those. Whatever shows lists needs them all.
    """

    catalog: Catalog
    table: Table | None
    """The catalog's table, if the warehouse has it."""
    verdicts: pa.Table | None
    """For each of its rows, by id: `item_id`, any `owner_id`, and the `reason` why the item is not
    listed, which is null if it is."""
    denied: DataFrame | None
    """The deny list, which serves where there is no table."""
    deleted_users: DataFrame | None
    """`user_id`."""
    deleted_ids: pa.Array
    """The same, sorted."""
    exclusions: DataFrame | None
    """`user_id`, with an `item_id` or an `owner_id` not to list for them."""
    per_owner: int
    own_uploads: bool
    faults: Sequence[NprSparkError]

    def require_whole(self) -> Self:
        """Return these rules, or raise the first fault."""
        if self.faults:
            raise self.faults[0]
        return self

    def withholding(self, withheld: Table) -> Self:
        """Return these rules, less the products that have a `product_id` and a `reason` here."""
        if self.verdicts is None:
            return self
        reasons = withheld.to_arrow(["product_id", "reason"]).rename_columns(REASONS.names)
        return replace(self, verdicts=with_reasons(self.verdicts, reasons.cast(REASONS)))

    def allowed(self, rows: DataFrame, column: str | None = None) -> DataFrame:
        """Return the rows whose item may be listed."""
        id_column = self.catalog.id_column
        on = {column or id_column: id_column}
        if self.table is None:
            return without(rows, self.denied, on)
        # Only the ids that are left out travel to Spark, since they are usually few.
        left_out = self._verdicts.filter(self._verdicts["reason"].is_valid()).select(["item_id"])
        listed = self.table.rows
        if len(left_out):
            ids = listed.sparkSession.createDataFrame(left_out)
            listed = without(listed, ids, {id_column: "item_id"})
        return matching(rows, listed, on)

    def of_present_users(self, rows: DataFrame) -> DataFrame:
        """Return the rows whose user is not deleted."""
        return without(rows, self.deleted_users, {"user_id": "user_id"})

    def barred_pairs(self) -> DataFrame | None:
        """Return each `user_id` with an `item_id` that is not for them, if there are any."""
        pairs = []
        if self.exclusions is not None:
            pairs.append(self.exclusions.select("user_id", "item_id").dropna())
        if (owners := self._owners()) is not None:
            if self.exclusions is not None:
                blocks = self.exclusions.select("user_id", "owner_id")
                pairs.append(blocks.join(owners, "owner_id").select("user_id", "item_id"))
            if not self.own_uploads:
                pairs.append(owners.select(F.col("owner_id").alias("user_id"), "item_id"))
        return reduce(lambda some, more: some.union(more), pairs) if pairs else None

    def apply(self, lists: DataFrame) -> DataFrame:
        """Return a table of lists less all that the rules forbid, ranked from 1 again.

        The lists are users', or with `similar_id` items'.
        """
        key = self.catalog.id_column
        if "similar_id" in lists.columns:
            kept = self.allowed(self.allowed(lists), "similar_id")
            return closed_up(self._capped(kept, key, "similar_id"), key)
        kept = self.of_present_users(self.allowed(lists))
        kept = without(kept, self.barred_pairs(), {"user_id": "user_id", key: "item_id"})
        return closed_up(self._capped(kept, "user_id", key), "user_id")

    @cached_property
    def listing(self) -> Listing:
        """The rules as scoring needs them. The driver holds each item's id and owner."""
        judged = self._verdicts
        allowed = judged.filter(judged["reason"].is_null()).drop_columns("reason")
        deleted = frozenset(map(hashed, self.deleted_ids.to_pylist()))
        return Listing(allowed, self.per_owner, self.own_uploads, deleted)

    def left_out(self) -> dict[str, int]:
        """Return how many items are not listed, by reason."""
        counts = pc.value_counts(self._verdicts["reason"].drop_null()).to_pylist()
        return dict(sorted((each["values"], each["counts"]) for each in counts))

    @cached_property
    def key(self) -> str:
        """A hash that changes whenever what the rules allow does."""
        listing = self.listing
        items = [_digest(column) for column in listing.items.columns]
        exclusions = None if self.exclusions is None else hashing.fingerprint(self.exclusions)
        users = key_of_ids(self.deleted_ids)
        return key_of([items, listing.per_owner, listing.own_uploads, users, exclusions])

    def metadata(self, model_version: int) -> TableMetadata:
        """Return what a table of lists records of its model, and of the rules that it obeys."""
        if self.faults:
            return TableMetadata(model_version=model_version)
        users = key_of_ids(self.deleted_ids)
        return TableMetadata(model_version=model_version, rules=self.key, deleted_users=users)

    def save(self, folder: Path) -> None:
        """Write the rules as a registered model reads them."""
        self.listing.save(folder)
        self.save_exclusions(folder)

    def save_exclusions(self, folder: Path) -> None:
        """Write the exclusions a bucket at a time, since they may be as many as the likes."""
        with pq.ParquetWriter(folder / EXCLUSIONS_FILE, EXCLUSIONS) as writer:
            if self.exclusions is None:
                return
            buckets = self.exclusions.count() // EXCLUSIONS_PER_BUCKET + 1
            rows = self.exclusions.withColumn("bucket", hashing.bucket("user_id", buckets))
            for bucket in range(buckets):
                some = rows.where(rows.bucket == bucket).select(*EXCLUSIONS.names).toArrow()
                writer.write_table(some.cast(EXCLUSIONS), row_group_size=len(some) + 1)

    @property
    def _verdicts(self) -> pa.Table:
        return REASONS.empty_table() if self.verdicts is None else self.verdicts

    def _owners(self) -> DataFrame | None:
        if self.table is None or "owner_id" not in self.table.columns:
            return None
        as_text = (F.col(name).cast("string") for name in ("item_id", "owner_id"))
        return self.table.rows.select(*as_text).dropna()

    def _capped(self, lists: DataFrame, list_column: str, item_column: str) -> DataFrame:
        if not self.per_owner or (owners := self._owners()) is None:
            return lists
        owners = owners.toDF("_item", "_owner")
        owned = lists.join(owners, lists[item_column].cast("string") == owners["_item"])
        place = F.row_number().over(Window.partitionBy(list_column, "_owner").orderBy("rank"))
        placed = owned.withColumn("_place", place)
        return placed.where(F.col("_place") <= self.per_owner).select(*lists.columns)


def with_reasons(verdicts: pa.Table, more: pa.Table) -> pa.Table:
    """Return the verdicts, with the least `reason` in `more` for each `item_id` that had none."""
    more = more.filter(more["reason"].is_valid()).sort_by("reason")
    further = more["reason"].take(pc.index_in(verdicts["item_id"], more["item_id"]))
    reasons = pc.coalesce(verdicts["reason"], further)
    return verdicts.drop_columns("reason").append_column("reason", reasons)


def distinct_ids(ids: DataFrame | None) -> pa.Array:
    """Return the distinct values of a list's one column of text, sorted."""
    return pa.array([], pa.string()) if ids is None else ids.toArrow()[0].unique().sort()


def key_of_ids(ids: pa.Array) -> str:
    """Return a hash of the deleted users. A table whose metadata has it holds none of them."""
    return _digest(pa.chunked_array([ids]))


def _digest(texts: pa.ChunkedArray) -> str:
    """Return a hash of a column, which is joined in Arrow since it may have millions of rows."""
    values = texts.fill_null("").cast(pa.large_string()).combine_chunks()
    whole = pa.LargeListArray.from_arrays([0, len(values)], values)
    joined = pc.binary_join(whole, pa.scalar("\n", pa.large_string()))[0]
    return hashlib.sha256(joined.as_buffer()).hexdigest()[:32]
