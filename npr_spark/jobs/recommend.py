"""A model to the `image_recommendations` table, for today's users, items and filters."""

import pyarrow as pa
from pyspark.sql import functions as F

from npr_spark.config.checks import check_jobs
from npr_spark.filters.rules import IMAGES, Rules
from npr_spark.ingest import schemas
from npr_spark.ingest.reader import read_source
from npr_spark.publishing.lists import publish_lists, require_some_allowed
from npr_spark.scoring.catalog_changes import todays_items
from npr_spark.scoring.image_lists import UserPartitions, image_lists, user_rows, with_todays_likes
from npr_spark.storage.model_files import ModelFiles
from npr_spark.transforms.list_filters import as_ids
from npr_spark.workspace import Workspace

WHY_EMPTY = "every user is deleted, or has liked or may not be shown each item that is allowed"


def recommend(workspace: Workspace) -> None:
    """Write every user's top images, from the model version that the settings name."""
    config, settings, registry = workspace.config, workspace.config.recommend, workspace.registry
    check_jobs(config, ["recommend"])
    version = registry.resolve(registry.image_model, settings.model)
    files, rules = version.run.files(), workspace.rules(IMAGES).require_whole()
    require_some_allowed(rules)
    items, users = todays_items(workspace, files, rules), _users(workspace, files, rules)
    lists = image_lists(users, items, files.manifest(), settings.k, settings.memory_mb)
    eligible = int(rules.listing.allows(items.item_ids()).sum())
    publish_lists(workspace, settings.table, lists, version.number, rules, eligible, WHY_EMPTY)


def _users(workspace: Workspace, files: ModelFiles, rules: Rules) -> UserPartitions | pa.Table:
    """Return the users to score, as they are today."""
    manifest, likes = files.manifest(), workspace.warehouse.read("likes")
    named = workspace.warehouse.ingested_with(likes, "users")
    asked, barred = workspace.config.recommend.users, rules.barred_pairs()
    has_new_likes = likes.key != manifest.likes_stamp
    as_trained = not (has_new_likes or named or asked or len(rules.deleted_ids)) and barred is None
    # One task would score the only shard, after loading all that this process has loaded.
    if as_trained and manifest.buckets == 1 and workspace.config.recommend.device == "cpu":
        return files.shard(0)
    shards = UserPartitions.of_shards(workspace.spark, manifest.buckets, files.shard)
    if as_trained:
        return shards

    users = user_rows(shards, manifest)
    user_id = as_ids("user_id", users.schema["user_id"].dataType)
    if has_new_likes:
        users = with_todays_likes(users, likes.rows)
    if named:
        users = users.join(named.rows, "user_id", "full")
    if asked:
        schema = schemas.ids("user_id")
        ids = read_source(workspace.spark, asked, schema, workspace.frames, may_be_empty=True)
        users = users.join(ids.select(user_id).dropna().distinct(), "user_id", "right")
    if barred is not None:
        pairs = barred.select(user_id, as_ids("item_id", likes.rows.schema["item_id"].dataType))
        lists = pairs.groupBy("user_id").agg(F.collect_list("item_id").alias("exclude"))
        users = users.join(lists, "user_id", "left")
    users = rules.of_present_users(users).localCheckpoint()
    return UserPartitions.of_rows(users, users.count())
