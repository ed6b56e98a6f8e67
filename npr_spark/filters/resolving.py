"""From the config's filters, the warehouse's catalog and its source to `Rules`."""

import logging
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_sources
from npr_spark.config.nightly import CatalogFilters
from npr_spark.config.sources import Source
from npr_spark.errors import ConfigError, DataError, NprSparkError
from npr_spark.filters.categories import category_paths, lies_in
from npr_spark.filters.inputs import FilterInputs, as_fault
from npr_spark.filters.rules import IMAGES, Catalog, Rules, with_reasons
from npr_spark.ingest import layouts
from npr_spark.ingest.catalog import product_id_of
from npr_spark.ingest.kinds import TEXT
from npr_spark.ingest.parsing import FAULT, Layout
from npr_spark.ingest.reader import Frames, explained, parsed_source
from npr_spark.storage.delta import Table
from npr_spark.storage.source_keys import source_key
from npr_spark.storage.warehouse import Warehouse
from npr_spark.transforms.list_filters import without

NOT_IN_SOURCE = "not in the source"

log = logging.getLogger(__name__)


def resolve_rules(warehouse: Warehouse, config: Config, frames: Frames, catalog: Catalog) -> Rules:
    """Return a catalog's rules. Their sources are read now, so a change needs no ingest."""
    inputs = FilterInputs(warehouse.spark, config, frames)
    filters, section = getattr(config.filters, catalog.section), catalog.section
    deleted_users = inputs.deleted_users()
    denied = inputs.read(f"{section}.denied", filters.denied, layouts.ids(catalog.id_column))
    denied = None if denied is None else denied.toDF("item_id")
    table = warehouse.find(catalog.table)
    has_owners = table is not None and "owner_id" in table.columns
    exclusions, blocks_owners = _exclusions(inputs, catalog, has_owners)
    if exclusions is not None:
        for column in ("user_id", "owner_id"):
            exclusions = without(exclusions, deleted_users, {column: "user_id"})

    per_owner, own_uploads = 0, True
    if catalog == IMAGES:
        per_owner, own_uploads = filters.per_owner or 0, filters.own_uploads
    if per_owner and table and not has_owners:
        inputs.faults.append(DataError("filters.images.per_owner needs items with an owner_id"))
    needs_owners = bool(per_owner or blocks_owners or config.filters.deleted_users)

    verdicts = None
    if table:
        judge = _Judge(inputs, catalog, filters, deleted_users, needs_owners or not own_uploads)
        verdicts = judge.verdicts(table, denied)
    faults = tuple(inputs.faults)
    return Rules(
        catalog, verdicts, denied, deleted_users, exclusions, per_owner, own_uploads, faults
    )


def _exclusions(
    inputs: FilterInputs, catalog: Catalog, has_owners: bool
) -> tuple[DataFrame | None, bool]:
    """Return `user_id`, `item_id` and `owner_id`, and whether the source has the last."""
    source = getattr(inputs.config.filters, catalog.section).exclusions
    layout = layouts.EXCLUSIONS if catalog == IMAGES else layouts.ids("user_id", "product_id")
    if (rows := inputs.read(f"{catalog.section}.exclusions", source, layout)) is None:
        return None, False
    blocks_owners = "owner_id" in rows.columns
    if rows.columns == ["user_id"] or (blocks_owners and not has_owners):
        inputs.faults.append(
            DataError(f"{source} needs an item_id, or an owner_id that the items have too")
        )
    rows = rows.withColumnRenamed("product_id", "item_id")
    lacking = {"item_id", "owner_id"}.difference(rows.columns)
    rows = rows.withColumns(dict.fromkeys(lacking, F.lit(None).cast("string")))
    return rows.select("user_id", "item_id", "owner_id"), blocks_owners


@dataclass(frozen=True)
class _Judge:
    """Finds why each item of a catalog is not listed. What cannot be told is a reason too."""

    inputs: FilterInputs
    catalog: Catalog
    filters: CatalogFilters
    deleted_users: DataFrame | None
    needs_owners: bool

    def verdicts(self, table: Table, denied: DataFrame | None) -> DataFrame:
        """Return the `verdicts` of `Rules`. Both the table's row and the source's have to pass."""
        rows, reasons = table.rows, []
        if "in_source" in rows.columns:
            reasons.append(F.when(~F.col("in_source"), NOT_IN_SOURCE))
        if self.filters.denied_categories:
            self._check_categories(rows)
        judged = self._judged(rows, F.col(self.catalog.id_column), reasons)
        if denied is not None:
            judged = with_reasons(judged, denied.withColumn("reason", F.lit("denied")))
        if (today := self._todays_reasons(table, judged)) is not None:
            judged = with_reasons(judged, today)
        return judged

    def _judged(self, rows: DataFrame, item_id: Column, reasons: list[Column]) -> DataFrame:
        """Return `item_id`, [`owner_id`] and the first reason, of these or of category or owner."""
        columns = [item_id.cast("string").alias("item_id")]
        if self.filters.denied_categories and "category" in rows.columns:
            paths = category_paths(rows)
            reasons.append(F.when(F.size(paths) == 0, "of unknown category"))
            reasons.append(
                F.when(lies_in(paths, self.filters.denied_categories), "denied category")
            )
        if "owner_id" in rows.columns:
            columns.append((owner := F.col("owner_id").cast("string")).alias("owner_id"))
            if self.needs_owners:
                reasons.append(F.when(owner.isNull(), "of unknown owner"))
            if self.deleted_users is not None:
                deleted = self.deleted_users.distinct().toDF("_deleted")
                rows = rows.join(deleted, owner == F.col("_deleted"), "left")
                reasons.append(F.when(F.col("_deleted").isNotNull(), "of a deleted user"))
        reason = F.coalesce(*reasons, F.lit(None).cast("string"))
        return rows.select(*columns, reason.alias("reason"))

    def _check_categories(self, rows: DataFrame) -> None:
        denied, setting = self.filters.denied_categories, f"filters.{self.catalog.section}"
        if "category" not in rows.columns:
            fault = DataError(f"{setting}.denied_categories needs a catalog with a category column")
            self.inputs.faults.append(fault)
            return
        paths = category_paths(rows)
        (counts,) = rows.agg(*(F.count_if(lies_in(paths, [each])) for each in denied)).collect()
        for category, count in zip(denied, counts, strict=True):
            if not count:
                log.warning("%s.denied_categories: nothing is in %s", setting, category)

    def _todays_reasons(self, table: Table, ingested: DataFrame) -> DataFrame | None:
        """Return `item_id` and `reason` by the source as it is now, if that may tell more."""
        config, name = self.inputs.config, self.catalog.table
        source, eligible = getattr(config.sources, name), self.filters.eligible
        if source is None:
            if eligible:
                fault = f"`eligible` is a condition on sources.{name}, which is not set"
                self.inputs.faults.append(ConfigError(fault))
            return None
        try:
            check_sources(config, "sources", {name: source})
            if not eligible and table.metadata.sources.get(name) == source_key(source):
                return None
            with explained(source):
                rows = self._source_reasons(source).localCheckpoint()
            if rows.isEmpty():
                raise DataError(f"{source} has no usable rows")
        except (NprSparkError, OSError) as fault:
            if eligible:
                self.inputs.faults.append(as_fault(fault, source))
            else:
                log.warning("the last ingest's %s stand in for their source: %s", name, fault)
            return None
        is_partial = getattr(source, "missing_items", None) == "list"
        if is_partial and not eligible:
            return rows
        listed = ingested.where("reason IS NULL").select("item_id")
        gone, total = listed.join(rows, "item_id", "anti").localCheckpoint(), listed.count()
        expected = min(total, int(table.metadata.described or total)) if is_partial else total
        if (lacking := gone.count() - (total - expected)) > config.gates.max_drop * expected:
            self.inputs.faults.append(
                DataError(
                    f"{source} lacks {lacking:,} of the {expected:,} {name} that were listed, and "
                    "may be cut short. If it is right, run once with gates.max_drop=1."
                )
            )
            return rows
        return rows.union(gone.withColumn("reason", F.lit(NOT_IN_SOURCE)))

    def _source_reasons(self, source: Source) -> DataFrame:
        """Return a row for each id. `where` is read as a value, so that a short file shows."""
        layout = layouts.SOURCES[self.catalog.table]
        # A product's id may be made from all its columns.
        names = ["item_id", "owner_id", "category"] if self.catalog == IMAGES else layout.kinds
        kinds = {name: layout.kinds[name] for name in names} | {"listed": TEXT}
        condition = f"coalesce(CAST(({self.filters.eligible or 'true'}\n) AS boolean), false)"
        listed = f"CASE WHEN ({source.where or 'true'}\n) THEN CAST({condition} AS string) END"
        rows = parsed_source(
            self.inputs.spark,
            source.narrowed(kinds, listed=listed),
            Layout(kinds, layout.required),
            self.inputs.frames,
        ).where(F.col(FAULT).isNull())
        columns = [name for name in rows.columns if name in layout.kinds]
        item_id = F.col("item_id") if self.catalog == IMAGES else product_id_of(columns)
        unwanted = F.when(F.col("listed").isNull(), NOT_IN_SOURCE)
        ineligible = F.when(F.col("listed") == "false", "not eligible")
        judged = self._judged(rows, item_id, [unwanted, ineligible])
        # Of an id's rows, all that `where` keeps have to pass, and there has to be one.
        wanted = ~F.col("reason").eqNullSafe(NOT_IN_SOURCE)
        reason = F.when(F.bool_or(wanted), F.min(F.when(wanted, F.col("reason"))))
        return judged.groupBy("item_id").agg(reason.otherwise(NOT_IN_SOURCE).alias("reason"))
