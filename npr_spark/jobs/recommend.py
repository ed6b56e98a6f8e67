"""A model to the `image_recommendations` table, for today's users, items and filters."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.checks import check_jobs
from npr_spark.core.versions.manifest import Manifest
from npr_spark.jobs import eligibility
from npr_spark.jobs.catalog_changes import todays_items
from npr_spark.jobs.publishing import publish_lists
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.warehouse import Table
from npr_spark.transforms.image_lists import Audience, image_lists, user_rows, with_todays_likes
from npr_spark.transforms.list_filters import as_ids, without


def recommend(workspace: Workspace) -> None:
    config, settings = workspace.config, workspace.config.recommend
    check_jobs(config, ["recommend"])
    version = workspace.registry.resolve(config.mlflow.image_model, settings.model)
    files, likes = version.run.files(), workspace.warehouse.find("likes")
    manifest, items = files.manifest(), todays_items(workspace, files, likes)
    users, served = (
        Audience.of_shards(workspace.spark, manifest.buckets, files.shard),
        manifest.users,
    )
    trained = user_rows(users, manifest)
    if (rows := _todays_users(workspace, trained, manifest, likes)) is not trained:
        rows = rows.localCheckpoint()
        users = Audience.of_rows(rows, served := rows.count())
    lists = image_lists(users, items, manifest, settings.k, settings.memory_mb)
    eligible = manifest.items if items.rules.eligible is None else int(items.rules.eligible.sum())
    publish_lists(workspace, settings.table, lists, version.number, served, eligible)


def _todays_users(
    workspace: Workspace, users: DataFrame, manifest: Manifest, likes: Table | None
) -> DataFrame:
    """The same DataFrame, if nothing has changed since training and no filter applies."""
    warehouse, user_id = workspace.warehouse, as_ids("user_id", users.schema["user_id"].dataType)
    excluded = None
    if likes:
        if likes.stamp != manifest.likes_stamp:
            users = with_todays_likes(users, likes.rows)
        if named := warehouse.ingested_with(likes, "users"):
            users = users.join(named.rows, "user_id", "full")
        excluded = eligibility.excluded_items(workspace, warehouse.read("items").rows)
    if (
        asked := eligibility.listed_ids(workspace, workspace.config.recommend.users, "user_id")
    ) is not None:
        users = users.join(asked.select(user_id).dropna().distinct(), "user_id", "right")
    if likes and excluded is not None:
        pairs = excluded.select(user_id, as_ids("item_id", likes.rows.schema["item_id"].dataType))
        lists = pairs.groupBy("user_id").agg(F.collect_list("item_id").alias("exclude"))
        users = users.join(lists, "user_id", "left")
    return without(users, eligibility.deleted_users(workspace), "user_id")
