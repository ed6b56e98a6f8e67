"""The champion to the `image_recommendations` table."""

import logging
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from npr_spark.core.versions.manifest import Manifest
from npr_spark.errors import DataError
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.model_files import item_side
from npr_spark.storage.warehouse import Warehouse
from npr_spark.transforms.image_lists import image_lists, shard_rows, with_later_likes

log = logging.getLogger(__name__)


def recommend(workspace: Workspace) -> None:
    config, settings = workspace.config, workspace.config.recommend
    version = workspace.registry.champion(config.mlflow.image_model)
    files = version.run.files()
    manifest = files.manifest()
    buckets = workspace.spark.range(manifest.buckets, numPartitions=manifest.buckets)
    users = _audience(shard_rows(buckets, files.shard, manifest), manifest, workspace.warehouse)
    lists = image_lists(users, partial(item_side, files), manifest, settings.k, settings.memory_mb)
    stamped = lists.withColumns(
        {"model_version": F.lit(version.number), "generated_at": F.current_timestamp()}
    )
    workspace.warehouse.write("image_recommendations", stamped, {"model_version": version.number})
    log.info("wrote image_recommendations with version %d", version.number)


def _audience(trained: DataFrame, manifest: Manifest, warehouse: Warehouse) -> DataFrame:
    """The model's users, and any others that the warehouse knows."""
    if not (likes := warehouse.find("likes")):
        return trained
    if likes.stamp != manifest.likes_stamp:
        types = [str(field.type) for field in to_arrow_schema(likes.rows.schema)][:2]
        if types != [manifest.user_id_type, manifest.item_id_type]:
            raise DataError("ids have changed between numbers and text since training. Run train.")
        trained = with_later_likes(trained, likes.rows)
    named = warehouse.find("users")
    if named and named.notes["lineage"] == likes.notes["lineage"]:
        trained = trained.join(named.rows.select("user_id"), "user_id", "full")
    return trained
