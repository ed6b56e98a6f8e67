"""Choosing the exact network that reads image files, so that stored vectors stay comparable."""

import logging
from itertools import islice
from pathlib import Path

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.schema import Images
from npr_spark.core.arrays import unit_rows
from npr_spark.core.pretrained import NetworkVersion
from npr_spark.image_cache.extraction import loaded_network, openable
from npr_spark.storage import files
from npr_spark.workspace import Workspace

TABLE = "image_features"
UNKNOWN = "unknown"  # the revision of rows that today's network does not reproduce
CANDIDATE_FILES, COMPARED_FILES = 200, 4
MIN_COSINE = 0.99  # another release of a library may resize an image a little differently

log = logging.getLogger(__name__)


def pinned_network(workspace: Workspace, settings: Images) -> NetworkVersion:
    """Return the version of the configured network to extract with.

    A hub id stays at the commit that the table already has, unless the settings name one.
    Stored rows of this network that have no revision get one here.
    """
    name = settings.network
    revisions = _revisions(workspace, name)
    pinned = [revision for revision in revisions if revision and revision != UNKNOWN]
    if pinned and not settings.revision and not Path(name).is_dir():
        network = NetworkVersion(name, pinned[0])
    else:
        network = NetworkVersion.resolve(name, settings.revision)
    if None in revisions:
        _label_rows(workspace, network)
    return network


def only_revision(workspace: Workspace, name: str) -> str | None:
    """Return the revision of a network, if all that the table holds from it is of that one."""
    pinned_network(workspace, Images(network=name))
    revisions = _revisions(workspace, name)
    return revisions[0] if len(revisions) == 1 and revisions != [UNKNOWN] else None


def stored_features(workspace: Workspace) -> DataFrame | None:
    """Return the rows of the table, after adding the `revision` column to one that lacks it."""
    warehouse = workspace.image_cache
    if not (table := warehouse.find(TABLE)):
        return None
    if "revision" in table.columns:
        return table.rows
    warehouse.write(TABLE, table.rows.withColumn("revision", F.lit(None).cast("string")))
    return warehouse.read(TABLE).rows


def _revisions(workspace: Workspace, name: str) -> list[str | None]:
    """Return the revisions of a network that made vectors in the table, the commonest first."""
    if (rows := stored_features(workspace)) is None:
        return []
    made = rows.where((F.col("network") == name) & F.col("problem").isNull())
    counts = made.groupBy("revision").count().orderBy(F.desc("count"), "revision")
    return [row.revision for row in counts.collect()]


def _label_rows(workspace: Workspace, network: NetworkVersion) -> None:
    """Give this revision to the rows that have none, if it reproduces a few of their vectors."""
    rows = workspace.image_cache.read(TABLE).rows
    unlabelled = (F.col("network") == network.name) & F.col("revision").isNull()
    candidates = rows.where(unlabelled & F.col("problem").isNull()).orderBy(F.xxhash64("image"))
    unchanged = (
        row
        for row in candidates.take(CANDIDATE_FILES)
        if files.fingerprint(openable(row.image)) == (row.bytes, row.modified_ns)
    )
    compared = list(islice(unchanged, COMPARED_FILES))
    if not compared:
        return  # the files may be within reach again tomorrow
    todays = loaded_network(network).extract(files.content(openable(row.image)) for row in compared)
    pairs = zip(compared, todays["visual"].to_pylist(), strict=True)
    same = [_is_same(row.visual, vector) for row, vector in pairs if vector]
    if not same:
        return
    if not all(same):
        log.warning("%s has changed since it made the stored image features", network.name)
    label = network.revision if all(same) else UNKNOWN
    revision = F.when(unlabelled, label).otherwise(F.col("revision"))
    workspace.image_cache.write(TABLE, rows.withColumn("revision", revision))


def _is_same(stored: list[float], todays: list[float]) -> bool:
    if len(stored) != len(todays):
        return False
    first, second = unit_rows(np.array([stored, todays]))
    return bool(first @ second >= MIN_COSINE)
