"""A version's scores on its test likes. `train` stores them, and others read them."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from mlflow import MlflowException
from safetensors import SafetensorError

from npr_spark.config.schema import Evaluate
from npr_spark.errors import DataError, SetupError
from npr_spark.evaluation.gate import ENOUGH_USERS, GATE_K, GATE_USERS
from npr_spark.evaluation.scores import Scores
from npr_spark.ids import as_int64
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.storage.registry import Registry, Version

SCORES_FILE = "scores.parquet"  # in HELD_OUT, where `clean` erases users by their `user_id`
MOST_PAIRS, FEWEST_USERS = 500_000_000, 300  # pairs of a user and an item bound the time
MOST_SEEN_SHARE = 0.05

log = logging.getLogger(__name__)


class UnreadableVersionError(DataError):
    """A version's files are gone, damaged or of another format."""


@dataclass(frozen=True)
class Sample:
    """How many users to score, and the length of their lists."""

    users: int
    k: int


@dataclass(frozen=True)
class VersionScores:
    """A version's scores on a sample of its users."""

    scores: Scores
    seen_share: float
    """Of the test likes, those left out since the previous version had trained on them."""

    @property
    def is_representative(self) -> bool:
        """Whether the scores stand for all test likes, which they do not after another split."""
        return self.seen_share <= (MOST_SEEN_SHARE if len(self.scores) >= ENOUGH_USERS else 0)


@contextmanager
def reading(version: Version) -> Iterator[None]:
    """Turn whatever reading this version's files may raise into `UnreadableVersionError`."""
    try:
        yield
    except (OSError, ValueError, MlflowException, SafetensorError, DataError, SetupError) as error:
        cause = str(error).partition("\n")[0]
        raise UnreadableVersionError(
            f"the files of version {version.number} cannot be read ({cause})"
        ) from error


def sample_for(version: Version, settings: Evaluate) -> Sample:
    """Return a sample that serves both the gate and `evaluate`.

    A large catalog gets fewer users, unless `evaluate.max_users` asks for them.
    """
    affordable = max(FEWEST_USERS, MOST_PAIRS // version.run.files(HELD_OUT).manifest().items)
    users = settings.max_users
    if "max_users" not in settings.model_fields_set:
        users = min(users, affordable)
    return Sample(max(users, min(GATE_USERS, affordable)), max(GATE_K, *settings.k))


def store_scores(version: Version, scores: Scores, sample: Sample) -> None:
    """Put the scores among the artifacts of the version's run."""
    table = scores.table.replace_schema_metadata({"sample": json.dumps(vars(sample))})
    with version.run.folder(HELD_OUT) as folder:
        pq.write_table(table, folder / SCORES_FILE)


def held_out_scores(registry: Registry, version: Version, settings: Evaluate) -> Scores:
    """Return an image model's scores for up to `max_users` users.

    They are those that `train` stored. If it stored none, or the settings now ask for more users
    or longer lists, the version is scored again in the same way.
    """
    sample = sample_for(version, settings)
    scores = _stored_scores(version, sample)
    if scores is None:
        compared = None
        if previous := registry.replaced_by(registry.image_model, version):
            try:
                compared = score_version(version, previous, sample)
            except UnreadableVersionError as error:
                log.warning("%s", error)
        scores = representative_scores(version, compared, sample)
    return Scores(scores.table.slice(0, settings.max_users))


def representative_scores(
    version: Version, compared: VersionScores | None, sample: Sample
) -> Scores:
    """Return the scores beside the previous version if they serve, or else score it alone."""
    if compared and compared.is_representative:
        return compared.scores
    return score_version(version, None, sample).scores


def score_version(version: Version, previous: Version | None, sample: Sample) -> VersionScores:
    """Score a version, the previous one and the baseline, on test likes that neither has seen.

    It reads shards, which are random samples of the users, until it has enough users.
    It raises `UnreadableVersionError` if the previous version cannot be read.
    """
    # It imports PyTorch, which reading stored scores does not need.
    from npr_spark.evaluation.checkpoints import Checkpoint, score_checkpoints, unseen_likes

    items, previous_items = version.run.files(HELD_OUT).item_side(), None
    if previous:
        with reading(previous):
            previous.run.files(HELD_OUT).manifest()  # which refuses another format
            previous_items = previous.run.files(HELD_OUT).item_side()
        if previous_items.item_ids.type != items.item_ids.type:
            items, previous_items = (
                replace(each, item_ids=each.item_ids.cast(pa.string()))
                for each in (items, previous_items)
            )

    def checkpoints(rows: pa.Table) -> tuple[Checkpoint, Checkpoint | None]:
        ours = Checkpoint(f"version {version.number}", items, rows)
        if not (previous and previous_items):
            return ours, None
        name = f"version {previous.number} (previous)"
        return ours, Checkpoint(name, previous_items, _rows_of(previous, rows["user_id"]))

    chosen, test_likes, seen_likes = [], 0, 0
    for rows in _test_users(version):
        unseen, _ = unseen_likes(*checkpoints(rows))
        chosen.append(rows.filter(np.diff(unseen.indptr) > 0))
        test_likes += (count := len(pc.list_flatten(rows["test"])))
        seen_likes += count - unseen.nnz
        if sum(map(len, chosen)) >= sample.users:
            break
    rows = pa.concat_tables(chosen).slice(0, sample.users)
    scores = score_checkpoints(*checkpoints(rows), sample.k)
    return VersionScores(scores, seen_likes / max(test_likes, 1))


def count_test_users(version: Version, most: int) -> int:
    """Return how many of a version's users have test likes, counting no further than `most`."""
    count = 0
    with reading(version):
        for rows in _test_users(version):
            if (count := count + len(rows)) >= most:
                return most
    return count


def _stored_scores(version: Version, wanted: Sample) -> Scores | None:
    """Return the stored scores, unless there are none or they are of a smaller sample."""
    with suppress(UnreadableVersionError), reading(version):
        with version.run.files(HELD_OUT).local(SCORES_FILE) as file:
            table = pq.ParquetFile(file).read()
        stored = Sample(**json.loads(table.schema.metadata[b"sample"]))
        if stored.users >= wanted.users and stored.k >= wanted.k:
            return Scores(table)
    return None


def _test_users(version: Version) -> Iterator[pa.Table]:
    """Yield each shard's rows of the users who have test likes."""
    stored = version.run.files(HELD_OUT)
    for shard in map(stored.shard, range(stored.manifest().buckets)):
        yield shard.filter(pc.greater(pc.list_value_length(shard["test"]), 0))


def _rows_of(version: Version, user_ids: pa.ChunkedArray) -> pa.Table:
    """Return these users' rows, even if ids have changed between numbers and text since."""
    with reading(version):
        stored = version.run.files(HELD_OUT)
        ids = user_ids.cast(pa.string()).to_pylist()
        if stored.manifest().user_id_type == "int64":
            ids = [as_int64(text) for text in ids]
        return stored.rows_of(ids)
