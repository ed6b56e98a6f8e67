"""The `image_features` table, which `features` and `products` both add to."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.core.contexts import reads_image_files
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage import files
from npr_spark.transforms import image_files

TABLE = "image_features"

log = logging.getLogger(__name__)


def with_image_features(workspace: Workspace, rows: DataFrame) -> DataFrame:
    """Where rows give `image` paths and no vectors, extract the files that are new or changed."""
    if not reads_image_files(rows.columns):
        return rows
    warehouse, network = workspace.image_cache, workspace.config.features.images.network
    key, by_network = image_files.FILES.names, F.col("network") == network
    # Looked at once: a file that changes during the job must not drop out of a later join.
    current = image_files.files_of(rows, files.fingerprint).localCheckpoint()
    known = warehouse.find(TABLE)
    new = (
        current.join(image_files.settled(known.rows.where(by_network)), key, "anti")
        if known
        else current
    )
    if count := new.count():
        log.info("extracting %s image files with %s", f"{count:,}", network)
        image_files.loaded_network(network)  # a bad name fails here in one line, not in a task
    if count or not known:
        warehouse.append(TABLE, image_files.extracted(new, count, network, files.content))
        known = warehouse.read(TABLE)
    features = image_files.best_attempts(known.rows.where(by_network).join(current, key, "semi"))
    _report_problems(features)
    return image_files.with_features(rows, features)


def _report_problems(features: DataFrame) -> None:
    kinds = features.groupBy(F.substring_index("problem", ":", 1).alias("kind"))
    found = kinds.agg(F.count("*").alias("files"), F.min("image").alias("example")).collect()
    for kind, count, example in found:
        if kind:
            log.warning("%s image files are %s, such as %s", f"{count:,}", kind, example)
