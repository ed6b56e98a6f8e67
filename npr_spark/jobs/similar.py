"""A model to the `similar_items` table: each item's nearest items."""

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from npr_spark.filters.rules import IMAGES
from npr_spark.publishing.lists import require_some_allowed
from npr_spark.scoring.catalog_changes import todays_items
from npr_spark.tables import SIMILAR_ITEMS
from npr_spark.transforms.arrow_udfs import map_batches
from npr_spark.workspace import Workspace


def similar(workspace: Workspace) -> None:
    """Write each eligible item's nearest eligible items.

    It compares every pair, so its time is quadratic.
    """
    settings, rules = workspace.config.recommend, workspace.rules(IMAGES).require_whole()
    require_some_allowed(rules)
    version = workspace.registry.resolve(workspace.registry.image_model, settings.model)
    items = todays_items(workspace, version.run.files(), rules)
    ids = items.item_ids()
    schema = {
        "item_id": ids.type,
        "rank": pa.int32(),
        "similar_id": ids.type,
        "score": pa.float32(),
    }

    def nearest(batch: pa.Table) -> pa.Table:
        return items().similar(np.asarray(batch["id"]), settings.k, settings.memory_mb)

    rows = map_batches(workspace.spark.range(len(ids)), nearest, pa.schema(schema))
    stamped = rows.withColumn("model_version", F.lit(version.number))
    workspace.warehouse.write(SIMILAR_ITEMS, stamped, rules.metadata(version.number))
