"""The champion to the `image_recommendations` table."""

from functools import partial

from npr_spark.core.versions.manifest import Manifest
from npr_spark.errors import DataError
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.warehouse import Warehouse
from npr_spark.transforms.arrow_udfs import arrow_schema
from npr_spark.transforms.image_lists import Audience, image_lists, user_rows, with_later_likes


def recommend(workspace: Workspace) -> None:
    config, settings = workspace.config, workspace.config.recommend
    version = workspace.registry.champion(config.mlflow.image_model)
    files = version.run.files()
    manifest = files.manifest()
    trained = Audience.of_shards(workspace.spark, manifest.buckets, files.shard)
    users = _audience(trained, manifest, workspace.warehouse)
    lists = image_lists(
        users,
        partial(files.item_side, settings.device),
        manifest,
        settings.k,
        settings.memory_mb,
    )
    workspace.publish_lists("image_recommendations", lists, version.number)


def _audience(trained: Audience, manifest: Manifest, warehouse: Warehouse) -> Audience:
    """The model's users, and any others that the warehouse knows."""
    if not (likes := warehouse.find("likes")):
        return trained
    named, changed = warehouse.ingested_with(likes, "users"), likes.stamp != manifest.likes_stamp
    if not (named or changed):
        return trained
    users = user_rows(trained, manifest)
    if changed:
        types = list(map(str, arrow_schema(likes.rows, "user_id", "item_id").types))
        if types != [manifest.user_id_type, manifest.item_id_type]:
            raise DataError("ids have changed between numbers and text since training. Run train.")
        users = with_later_likes(users, likes.rows)
    if named:
        users = users.join(named.rows, "user_id", "full")
    return Audience.of_rows(users, manifest.users)
