"""A version's held-out checkpoint beside another's, on a sample of users."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mlflow import MlflowException
from safetensors import SafetensorError

from npr_spark.errors import DataError
from npr_spark.evaluation.checkpoints import Checkpoint, Scored, unseen_likes
from npr_spark.ids import as_int64
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.storage.registry import Version

K, USERS, FEWEST_USERS, PAIRS = 20, 2000, 300, 100_000_000

log = logging.getLogger(__name__)


class UnreadableVersionError(DataError):
    """A version's files are gone, damaged or of another format."""


@contextmanager
def reading(version: Version) -> Iterator[None]:
    """Turn whatever reading this version's files may raise into `UnreadableVersionError`."""
    try:
        yield
    except (OSError, ValueError, MlflowException, SafetensorError, DataError) as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableVersionError(
            f"the files of version {version.number} cannot be read ({cause})"
        ) from error


def first_shard(version: Version) -> Checkpoint:
    """Return the held-out checkpoint with the users of one shard, who are a random sample."""
    stored = version.run.files(HELD_OUT)
    return Checkpoint(f"version {version.number}", stored.item_side(), stored.shard(0))


def held_out_scores(version: Version, previous: Version | None) -> Scored | None:
    """Return `compared_scores`, without the previous version if it cannot be compared."""
    try:
        if previous and (scored := compared_scores(version, previous)):
            return scored
    except UnreadableVersionError as error:
        log.warning("%s", error)
    return compared_scores(version, None)


def compared_scores(version: Version, previous: Version | None) -> Scored | None:
    """Score both versions on a sample of the users who have test likes that neither has seen.

    It reads shards until the sample is full, and returns None if there is no such user.
    It raises `UnreadableVersionError` if the previous version cannot be read.
    """
    items, previous_items = version.run.files(HELD_OUT).item_side(), None
    if previous:
        with reading(previous):
            previous.run.files(HELD_OUT).manifest()  # which refuses another format
            previous_items = previous.run.files(HELD_OUT).item_side()
        if previous_items.item_ids.type != items.item_ids.type:
            items, previous_items = _with_text_ids(items), _with_text_ids(previous_items)

    def checkpoints(rows: pa.Table) -> tuple[Checkpoint, Checkpoint | None]:
        ours = Checkpoint(f"version {version.number}", items, rows)
        if not (previous and previous_items):
            return ours, None
        name = f"version {previous.number} (previous)"
        return ours, Checkpoint(name, previous_items, _rows_of(previous, rows["user_id"]))

    wanted, sample = int(np.clip(PAIRS // len(items.item_ids), FEWEST_USERS, USERS)), []
    for rows in _test_users(version):
        unseen, _ = unseen_likes(*checkpoints(rows))
        sample.append(rows.filter(np.diff(unseen.indptr) > 0))
        if sum(map(len, sample)) >= wanted:
            break
    if not sample:
        return None
    return Scored.of(*checkpoints(pa.concat_tables(sample).slice(0, wanted)), K)


def count_test_users(version: Version, most: int) -> int:
    """Return how many of a version's users have test likes, counting no further than `most`."""
    count = 0
    with reading(version):
        for rows in _test_users(version):
            if (count := count + len(rows)) >= most:
                return most
    return count


def _test_users(version: Version) -> Iterator[pa.Table]:
    """Yield the rows of the users who have test likes, from each shard that has any."""
    stored = version.run.files(HELD_OUT)
    for bucket in range(stored.manifest().buckets):
        shard = stored.shard(bucket)
        if len(rows := shard.filter(pc.greater(pc.list_value_length(shard["test"]), 0))):
            yield rows


def _rows_of(version: Version, user_ids: pa.ChunkedArray) -> pa.Table:
    """Return these users' rows, even if ids have changed between numbers and text since."""
    with reading(version):
        stored = version.run.files(HELD_OUT)
        ids = user_ids.cast(pa.string()).to_pylist()
        if stored.manifest().user_id_type == "int64":
            ids = [as_int64(text) for text in ids]
        return stored.rows_of(ids)


def _with_text_ids(items: ItemSide) -> ItemSide:
    return replace(items, item_ids=items.item_ids.cast(pa.string()))
