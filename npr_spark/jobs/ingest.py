"""The sources to Delta tables of the same names."""

import logging
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame

from npr_spark.config.checks import check_jobs
from npr_spark.config.sources import Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.sources import read_published_taxonomy, read_source
from npr_spark.transforms import catalog, layouts
from npr_spark.transforms.attributes import with_common_attributes

log = logging.getLogger(__name__)


def ingest(workspace: Workspace) -> None:
    """Every source is checked before any table is replaced."""
    check_jobs(workspace.config, ["ingest"])
    sources, spark = workspace.config.sources, workspace.spark
    tables = _like_tables(workspace, sources.likes) if sources.likes else {}
    if sources.photos and sources.products:
        tables["photos"] = read_source(spark, sources.photos, layouts.PHOTOS)
        if not {"tags", "title", "comments"}.intersection(tables["photos"].columns):
            raise DataError(f"{sources.photos} has no tags, title or comments column")
        products = read_source(spark, sources.products, layouts.PRODUCTS)
        tables["products"] = catalog.with_product_ids(products)
    if sources.taxonomy:
        tables["taxonomy"] = _taxonomy(workspace, sources.taxonomy)
    if sources.brands:
        tables["brands"] = read_source(spark, sources.brands, layouts.BRANDS)

    notes = {"lineage": {"ingest": uuid4().hex}, "tables": list(tables)}
    for name, rows in tables.items():
        workspace.warehouse.write(name, rows, notes)
    log.info("wrote %s", ", ".join(tables))


def _like_tables(workspace: Workspace, source: Source) -> dict[str, DataFrame]:
    sources, limits, spark = workspace.config.sources, workspace.config.ingest, workspace.spark
    likes = read_source(spark, source, layouts.LIKES)
    items = users = None
    if sources.items:
        items = read_source(spark, sources.items, layouts.ITEMS)
        likes, items = catalog.with_same_id_type(likes, items, "item_id")
        if ("latitude" in items.columns) != ("longitude" in items.columns):
            raise DataError(f"{sources.items} needs both latitude and longitude, or neither")
        if likes.join(items, "item_id", "semi").isEmpty():
            raise DataError(f"no item_id of {source} is in {sources.items}")
    if sources.users:
        users = with_common_attributes(read_source(spark, sources.users, layouts.USERS))
        likes, users = catalog.with_same_id_type(likes, users, "user_id")

    in_catalog = catalog.with_at_least(catalog.once_each(likes), "item_id", limits.min_item_likes)
    kept = catalog.with_at_least(in_catalog, "user_id", limits.min_user_likes)
    if max(limits.min_item_likes, limits.min_user_likes) > 1 and kept.isEmpty():
        raise DataError("no likes are left by ingest.min_item_likes and ingest.min_user_likes")
    tables = {
        "likes": kept,
        "items": catalog.catalog(in_catalog, items, liked_only=limits.min_item_likes > 0),
    }
    if users is not None:
        # A dropped user's likes are gone, so a list for them could repeat what they like.
        tables["users"] = users.join(in_catalog.join(kept, "user_id", "anti"), "user_id", "anti")
    return tables


def _taxonomy(workspace: Workspace, source: Taxonomy) -> DataFrame:
    if source.table or source.known_format() not in ("text", "odp"):
        return read_source(workspace.spark, source, layouts.TAXONOMY)
    tree = read_published_taxonomy(source)
    return workspace.spark.createDataFrame(
        pa.table({"path": tree.paths, "description": tree.descriptions})
    )
