"""The sources to Delta tables of the same names, and their unusable rows to `rejected`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_jobs
from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.filters.rules import distinct_ids, key_of_ids
from npr_spark.ingest import catalogs, rejected
from npr_spark.ingest.attributes import with_common_attributes
from npr_spark.ingest.id_joins import among
from npr_spark.ingest.likes import MatchedLikes, match_likes, with_at_least
from npr_spark.ingest.loader import SourceLoader
from npr_spark.ingest.validation import Validated
from npr_spark.job_specs import FOR_IMAGES, FOR_PRODUCTS
from npr_spark.publishing import runs
from npr_spark.results import ResultTable
from npr_spark.storage.delta import Rows
from npr_spark.storage.local_delta import LocalDeltaLog
from npr_spark.storage.metadata import OLDEST_FORMAT, TableMetadata
from npr_spark.storage.source_keys import source_key
from npr_spark.storage.spark_threads import call_at_once
from npr_spark.transforms import hashing
from npr_spark.transforms.list_filters import without
from npr_spark.workspace import Workspace

BY_USER = {"user_id": "user_id"}
# A context or a rule depends on each, so the gate watches how many rows have it.
WATCHED = ("latitude", "tags", "title", "description", "visual", "image", "category", "owner_id")
MAX_BROADCAST_IDS = 1_000_000
MAX_DRIVER_ROWS, MAX_DRIVER_FLOATS = 50_000, 16_000_000

log = logging.getLogger(__name__)


def ingest(workspace: Workspace) -> list[ResultTable]:
    """Replace the tables of the sources, less deleted users, and return what each source held.

    Every source is checked before any table is replaced.
    """
    config, sources = workspace.config, workspace.config.sources
    check_jobs(config, ["ingest"])
    deleted = workspace.deleted_users()
    # Taken first, so that a catalog that changes while it is read counts as changed.
    keys = {name: source_key(x) for name, x in sources.given(["items", "products"]).items()}
    loader = SourceLoader(workspace.spark, workspace.frames, config.ingest.max_rejected_share)
    with loader:
        loaded = loader.load_all(sources.given([*FOR_IMAGES, *FOR_PRODUCTS]))
        figures, results = _figures(loader), dict(loader.loaded)
        tables = _product_tables(loaded, deleted, config) if sources.photos else {}
        missing_items = 0
        if sources.likes:
            matched = match_likes(sources.likes, sources, loaded)
            tables = _image_tables(matched, results.get("items"), deleted, config) | tables
            missing_items = matched.missing_items
            # Deleted users' likes count where they can, since their loss is no bad export.
            kept = tables["likes"].count() if config.ingest.drops_likes() else matched.like_count
            figures["likes: rows kept"] = kept
        rejections = _rejected_table(workspace, loader, deleted)
        runs.require_no_collapse(workspace, "ingest", figures, _counts_in_format_3(workspace))

        deleted_key = key_of_ids(distinct_ids(deleted))
        writes = []
        for group in (FOR_IMAGES, FOR_PRODUCTS):  # each may be ingested alone
            metadata = TableMetadata(
                tables=[name for name in group if name in tables],
                sources={name: keys[name] for name in group if name in keys},
                described=figures.get("items: rows kept") if "items" in group else None,
                user_share=config.ingest.user_share,
                deleted_users=deleted_key,
            )
            for name in metadata.tables:
                few = name in results and _has_few_vectors(results[name], missing_items)
                writes.append(partial(_write, workspace, name, tables[name], metadata, few))
        call_at_once(workspace.spark, writes)
        workspace.warehouse.write("rejected", rejections, TableMetadata(deleted_users=deleted_key))
    runs.record(workspace, "ingest", figures)
    log.info("wrote %s, rejected", ", ".join(tables))
    return [loader.summary()]


def _figures(loader: SourceLoader) -> dict[str, float]:
    """Return the gate's figures: the rows kept of each source, and its contexts' coverage."""
    figures: dict[str, float] = {}
    for name, result in loader.loaded:
        figures[f"{name}: rows kept"] = figures.get(f"{name}: rows kept", 0) + result.kept_count
        if name in ("items", "photos", "products"):
            for column in WATCHED:
                figures[f"{name}: share with {column}"] = result.coverage.get(column, 0)
    return figures


def _counts_in_format_3(workspace: Workspace) -> dict[str, float]:
    """Return the rows kept in tables of format 3, whose ingest recorded only the rows read."""
    tables = workspace.warehouse.find_own("likes", "photos")
    old = [table for table in tables if table.metadata.npr_spark_format == OLDEST_FORMAT]
    return {f"{table.name}: rows kept": table.count() for table in old}


def _image_tables(
    matched: MatchedLikes, item_source: Validated | None, deleted: DataFrame | None, config: Config
) -> dict[str, DataFrame]:
    """Return the `likes`, `items` and `users` tables, with the `ingest` settings applied."""
    limits, unusable = config.ingest, item_source.unusable if item_source else None
    if deleted is not None:
        matched = _without_users(matched, deleted, unusable)
    likes = _of_sampled_users(matched.likes, config, config.sources.likes)
    in_catalog = with_at_least(likes, "item_id", limits.min_item_likes)
    kept = with_at_least(in_catalog, "user_id", limits.min_user_likes)
    if max(limits.min_item_likes, limits.min_user_likes) > 1 and kept.isEmpty():
        raise DataError("no likes are left by ingest.min_item_likes and ingest.min_user_likes")

    items = liked = in_catalog.select("item_id").distinct()
    if matched.items is not None:
        items = matched.items.withColumn("in_source", F.lit(True))
        if limits.keeps_only_liked_items():
            items = among(items, liked, "item_id")
        if matched.missing_items:
            missing = _missing_items(liked.join(matched.items, "item_id", "anti"), unusable, config)
            items = items.unionByName(missing, allowMissingColumns=True)
    item_count = matched.missing_items + (item_source.kept_count if item_source else 0)
    items = catalogs.with_item_indices(items, broadcast=item_count <= MAX_BROADCAST_IDS)
    tables = {"likes": kept, "items": items}
    if matched.users is not None:
        users = _of_sampled_users(with_common_attributes(matched.users), config)
        if limits.min_user_likes > 1:  # their likes are gone, so a list could repeat what they like
            users = users.join(in_catalog.join(kept, "user_id", "anti"), "user_id", "anti")
        tables["users"] = users
    return tables


def _without_users(
    matched: MatchedLikes, deleted: DataFrame, unusable_items: DataFrame | None
) -> MatchedLikes:
    """Drop these users, their likes, their uploads and the likes of those."""
    likes, items, users = without(matched.likes, deleted, BY_USER), matched.items, matched.users
    if users is not None:
        users = without(users, deleted, BY_USER)
    if items is not None and "owner_id" in items.columns:
        as_text = [F.col(name).cast("string") for name in ("item_id", "owner_id")]
        owners = items.select(*as_text)
        if unusable_items is not None:
            owners = owners.union(unusable_items.select(*as_text))
        uploads = among(owners, deleted.toDF("owner_id"), "owner_id")
        likes, items = (without(rows, uploads, {"item_id": "item_id"}) for rows in (likes, items))
    return replace(matched, likes=likes, items=items, users=users)


def _missing_items(ids: DataFrame, unusable: DataFrame | None, config: Config) -> DataFrame:
    """Return the liked items that the source lacks, with `in_source` true if they may be listed."""
    may_list = config.sources.items is not None and config.sources.items.missing_items == "list"
    if not may_list or unusable is None:
        return ids.withColumn("in_source", F.lit(may_list))
    refused = rejected.possible_ids(unusable, "item_id").distinct().toDF("rejected_id")
    joined = ids.join(refused, F.col("item_id").cast("string") == F.col("rejected_id"), "left")
    return joined.select("item_id", F.isnull("rejected_id").alias("in_source"))


def _product_tables(
    loaded: Mapping[str, DataFrame], deleted: DataFrame | None, config: Config
) -> dict[str, DataFrame]:
    """Return the `photos` and `products` tables, and any `taxonomy` and `brands`."""
    tables = {name: loaded[name] for name in FOR_PRODUCTS if name in loaded}
    photos = without(tables["photos"], deleted, BY_USER)
    tables["photos"] = _of_sampled_users(photos, config, config.sources.photos)
    tables["products"] = catalogs.with_product_ids(tables["products"])
    return tables


def _of_sampled_users(rows: DataFrame, config: Config, needed: Source | None = None) -> DataFrame:
    """Return the rows of `ingest.user_share` of the users. A `needed` source has to keep some."""
    if config.ingest.user_share == 1:
        return rows
    # The column twice, or the draw would be the one that numbers the users.
    some = rows.where(hashing.uniform(config.seed, "user_id", "user_id") < config.ingest.user_share)
    if needed and some.isEmpty():
        raise DataError(f"ingest.user_share leaves no user of {needed}")
    return some


def _rejected_table(workspace: Workspace, loader: SourceLoader, deleted: DataFrame | None) -> Rows:
    """Return `rejected`. If only likes or only photos were read, the other half's rows stay."""
    parts = [
        result.rejected.select(F.lit(name).alias("source"), "*")
        for name, result in loader.loaded
        if result.rejected is not None
    ]
    sources = workspace.config.sources
    unread = [*(() if sources.likes else FOR_IMAGES), *(() if sources.photos else FOR_PRODUCTS)]
    earlier = workspace.warehouse.find("rejected") if unread else None
    # A table with no `column` quotes broken lines, in which a deleted user cannot be found.
    if earlier and "column" in earlier.columns and earlier.count():
        source = F.substring_index("source", ".", 1)  # `items.more_tags` goes with `items`
        parts.append(earlier.rows.where(source.isin(unread)))
    if not parts:
        return rejected.SCHEMA.empty_table()
    rows = reduce(lambda some, more: some.unionByName(more), parts)
    if deleted is None:
        return rows
    return rejected.without_users(rows.localCheckpoint(), deleted)  # which reads the rows twice


def _write(
    workspace: Workspace, name: str, rows: DataFrame, metadata: TableMetadata, few_vectors: bool
) -> None:
    """Write a table. Arrow writes vectors several times faster than Spark, so a few go that way."""
    collect = few_vectors and isinstance(workspace.warehouse.log(name), LocalDeltaLog)
    workspace.warehouse.write(name, rows.toArrow() if collect else rows, metadata)


def _has_few_vectors(result: Validated, more_rows: int) -> bool:
    """Return whether a source, with so many rows added, has vectors that the driver can hold."""
    rows = result.kept_count + more_rows
    return rows <= MAX_DRIVER_ROWS and 0 < rows * result.vector_width <= MAX_DRIVER_FLOATS
