"""A version's held-out checkpoint beside another's, on a sample of users."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mlflow import MlflowException

from npr_spark.core.studies.checkpoints import Checkpoint, Scored
from npr_spark.core.versions.manifest import HELD_OUT
from npr_spark.storage.registry import Version

K, USERS, FEWEST_USERS, PAIRS = 20, 2000, 300, 100_000_000

log = logging.getLogger(__name__)


def first_shard(version: Version) -> Checkpoint:
    stored = version.run.files(HELD_OUT)
    return Checkpoint(f"version {version.number}", stored.item_side(), stored.shard(0))


def held_out_scores(version: Version, previous: Version | None) -> Scored | None:
    ours = first_shard(version)
    tested = ours.rows.filter(pc.greater(pc.list_value_length(ours.rows["test"]), 0))
    most = np.clip(PAIRS // len(ours.items.item_ids), FEWEST_USERS, USERS)
    some = Checkpoint(ours.name, ours.items, tested.slice(0, most))
    return Scored.of(some, _for_the_same_users(previous, some) if previous else None, K)


def _for_the_same_users(version: Version, ours: Checkpoint) -> Checkpoint | None:
    """None if its files are gone, or ids have changed between numbers and text since."""
    ids = ours.rows["user_id"]
    try:
        manifest = (stored := version.run.files(HELD_OUT)).manifest()
    except (OSError, MlflowException):
        log.warning("the files of version %d cannot be read", version.number)
        return None
    types = map(pa.type_for_alias, (manifest.user_id_type, manifest.item_id_type))
    if list(types) != [ids.type, ours.items.item_ids.type]:
        return None
    name = f"version {version.number} (previous)"
    return Checkpoint(name, stored.item_side(), stored.rows_of(ids.to_pylist()))
