"""A model to the `image_recommendations` table, for today's users, items and filters."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.checks import check_jobs
from npr_spark.filters.rules import IMAGES, Rules
from npr_spark.ingest import schemas
from npr_spark.ingest.reader import read_source
from npr_spark.models.versions.manifest import Manifest
from npr_spark.publishing.lists import publish_lists
from npr_spark.scoring.catalog_changes import todays_items
from npr_spark.scoring.image_lists import UserPartitions, image_lists, user_rows, with_todays_likes
from npr_spark.transforms.list_filters import as_ids
from npr_spark.workspace import Workspace

WHY_EMPTY = "every user is deleted, or has liked or may not be shown each item that is allowed"


def recommend(workspace: Workspace) -> None:
    config, settings, registry = workspace.config, workspace.config.recommend, workspace.registry
    check_jobs(config, ["recommend"])
    version = registry.resolve(registry.image_model, settings.model)
    files, rules = version.run.files(), workspace.rules(IMAGES).require_whole()
    manifest, items = files.manifest(), todays_items(workspace, files, rules)
    users = UserPartitions.of_shards(workspace.spark, manifest.buckets, files.shard)
    trained = user_rows(users, manifest)
    if (rows := _todays_users(workspace, trained, manifest, rules)) is not trained:
        rows = rows.localCheckpoint()
        users = UserPartitions.of_rows(rows, rows.count())
    lists = image_lists(users, items, manifest, settings.k, settings.memory_mb)
    eligible = int(rules.listing.allows(items.item_ids()).sum())
    publish_lists(workspace, settings.table, lists, version.number, rules, eligible, WHY_EMPTY)


def _todays_users(
    workspace: Workspace, users: DataFrame, manifest: Manifest, rules: Rules
) -> DataFrame:
    """The same DataFrame, if nothing has changed since training and no filter applies."""
    warehouse, user_id = workspace.warehouse, as_ids("user_id", users.schema["user_id"].dataType)
    likes = warehouse.read("likes")
    if likes.key != manifest.likes_stamp:
        users = with_todays_likes(users, likes.rows)
    if named := warehouse.ingested_with(likes, "users"):
        users = users.join(named.rows, "user_id", "full")
    if source := workspace.config.recommend.users:
        schema = schemas.ids("user_id")
        asked = read_source(workspace.spark, source, schema, workspace.frames, may_be_empty=True)
        users = users.join(asked.select(user_id).dropna().distinct(), "user_id", "right")
    if (barred := rules.barred_pairs()) is not None:
        pairs = barred.select(user_id, as_ids("item_id", likes.rows.schema["item_id"].dataType))
        lists = pairs.groupBy("user_id").agg(F.collect_list("item_id").alias("exclude"))
        users = users.join(lists, "user_id", "left")
    return rules.of_present_users(users)
