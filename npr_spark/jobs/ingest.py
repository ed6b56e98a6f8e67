"""The sources to Delta tables of the same names, and their unusable rows to `rejected`."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_jobs
from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.filters.rules import ids_in, key_of_ids
from npr_spark.ingest import catalog, rejected
from npr_spark.ingest.attributes import with_common_attributes
from npr_spark.ingest.intake import Intake
from npr_spark.ingest.like_sources import LikeSources, matched
from npr_spark.job_specs import FOR_IMAGES, FOR_PRODUCTS
from npr_spark.publishing import runs
from npr_spark.results import ResultTable
from npr_spark.storage.metadata import OLDEST_FORMAT, TableMetadata
from npr_spark.storage.source_keys import source_key
from npr_spark.transforms import hashing
from npr_spark.transforms.list_filters import without
from npr_spark.workspace import Workspace

BY_USER = {"user_id": "user_id"}

log = logging.getLogger(__name__)


def ingest(workspace: Workspace) -> list[ResultTable]:
    """Replace the tables of the sources, less deleted users, and return what each source held.

    Every source is checked before any table is replaced.
    """
    config, sources = workspace.config, workspace.config.sources
    check_jobs(config, ["ingest"])
    deleted = workspace.deleted_users()
    # Taken first, so that a catalog that changes while it is read counts as changed.
    catalogs = {name: source_key(x) for name, x in sources.given(["items", "products"]).items()}
    tables, like_count = dict[str, DataFrame](), 0
    with Intake(workspace) as intake:
        if sources.likes:
            read = {name: intake.read(name, x) for name, x in sources.given(FOR_IMAGES).items()}
            found = matched(sources.likes, sources, read)
            like_count = found.like_count  # with deleted users', which is no sign of a bad export
            if deleted is not None:
                found = _without_users(found, deleted, intake)
            tables |= _like_tables(found, config, intake)
            if config.ingest.drops_likes():
                like_count = tables["likes"].count()
        if sources.photos and sources.products:
            photos = intake.read("photos", sources.photos)
            if deleted is not None:
                photos = without(photos, deleted, BY_USER)
            tables["photos"] = _of_sampled_users(photos, config, sources.photos)
            tables["products"] = catalog.with_product_ids(intake.read("products", sources.products))
        for name, source in sources.given(["taxonomy", "brands"]).items():
            tables[name] = intake.read(name, source)
        tables["rejected"] = _rejected_table(workspace, intake.rejected(), deleted)
        figures = intake.figures(like_count)
        runs.require_no_collapse(workspace, "ingest", figures, _counts_in_format_3(workspace))

        metadata = TableMetadata(
            tables=list(tables),
            sources=catalogs,
            described=figures.get("items: rows kept"),
            user_share=config.ingest.user_share,
            deleted_users=key_of_ids(ids_in(deleted)),
        )
        for name, rows in tables.items():
            workspace.warehouse.write(name, rows, metadata)
    runs.record(workspace, "ingest", figures)
    log.info("wrote %s", ", ".join(tables))
    return [intake.summary()]


def _counts_in_format_3(workspace: Workspace) -> dict[str, float]:
    """Return the rows kept in tables of format 3, whose ingest recorded only the rows read."""
    tables = workspace.warehouse.find_own("likes", "photos")
    return {
        f"{x.name}: rows kept": x.count()
        for x in tables
        if x.metadata.npr_spark_format == OLDEST_FORMAT
    }


def _without_users(found: LikeSources, deleted: DataFrame, intake: Intake) -> LikeSources:
    """Drop these users, their likes, their uploads and the likes of those."""
    likes, items, users = without(found.likes, deleted, BY_USER), found.items, found.users
    if users is not None:
        users = without(users, deleted, BY_USER)
    if items is not None and "owner_id" in items.columns:
        as_text = [F.col(name).cast("string") for name in ("item_id", "owner_id")]
        owners = items.select(*as_text).union(intake.unusable("items").select(*as_text))
        gone = deleted.select(F.col("user_id").cast("string").alias("owner_id"))
        uploads = catalog.among(owners, gone, "owner_id").select("item_id")
        likes, items = (without(rows, uploads, {"item_id": "item_id"}) for rows in (likes, items))
    return LikeSources(likes, items, users, found.like_count)


def _like_tables(found: LikeSources, config: Config, intake: Intake) -> dict[str, DataFrame]:
    """Return the `likes`, `items` and `users` tables, with the `ingest` settings applied."""
    sources, limits = config.sources, config.ingest
    likes = _of_sampled_users(found.likes, config, sources.likes)
    in_catalog = catalog.with_at_least(likes, "item_id", limits.min_item_likes)
    kept = catalog.with_at_least(in_catalog, "user_id", limits.min_user_likes)
    if max(limits.min_item_likes, limits.min_user_likes) > 1 and kept.isEmpty():
        raise DataError("no likes are left by ingest.min_item_likes and ingest.min_user_likes")

    described = None if found.items is None else found.items.withColumn("in_source", F.lit(True))
    items = catalog.catalog(in_catalog, described, liked_only=limits.keeps_only_liked_items())
    if sources.items and sources.items.missing_items == "list":
        items = _with_missing_items_listed(items, intake.unusable("items"))
    elif sources.items:
        items = items.fillna({"in_source": False})
    tables = {"likes": kept, "items": items}
    if found.users is not None:
        users = _of_sampled_users(with_common_attributes(found.users), config)
        # A dropped user's likes are gone, so a list for them could repeat what they like.
        tables["users"] = users.join(in_catalog.join(kept, "user_id", "anti"), "user_id", "anti")
    return tables


def _with_missing_items_listed(items: DataFrame, unusable: DataFrame) -> DataFrame:
    """Set `in_source` for the items that the source lacks, unless their rows were rejected."""
    ids = rejected.possible_ids(unusable, "item_id").distinct().toDF("rejected_id")
    joined = items.join(ids, F.col("item_id").cast("string") == F.col("rejected_id"), "left")
    in_source = F.coalesce("in_source", F.col("rejected_id").isNull())
    return joined.withColumn("in_source", in_source).drop("rejected_id")


def _rejected_table(workspace: Workspace, rows: DataFrame, deleted: DataFrame | None) -> DataFrame:
    """Return `rejected`. If only likes or only photos were read, the other half's rows stay."""
    sources = workspace.config.sources
    unread = [*(() if sources.likes else FOR_IMAGES), *(() if sources.photos else FOR_PRODUCTS)]
    earlier = workspace.warehouse.find("rejected") if unread else None
    # A table with no `column` quotes broken lines, in which a deleted user cannot be found.
    if earlier and "column" in earlier.columns:
        source = F.substring_index("source", ".", 1)  # `items.more_tags` goes with `items`
        rows = rows.unionByName(earlier.rows.where(source.isin(unread)))
    if deleted is None:
        return rows
    return rejected.without_users(rows.localCheckpoint(), deleted)  # which reads the rows twice


def _of_sampled_users(rows: DataFrame, config: Config, needed: Source | None = None) -> DataFrame:
    """The same users in every source. One that is `needed` may not be left empty."""
    if config.ingest.user_share == 1:
        return rows
    # The column twice, or the draw would be the one that numbers the users.
    some = rows.where(hashing.uniform(config.seed, "user_id", "user_id") < config.ingest.user_share)
    if needed and some.isEmpty():
        raise DataError(f"ingest.user_share leaves no user of {needed}")
    return some
