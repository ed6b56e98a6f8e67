"""Scoring users in the executors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import Manifest
from npr_spark.transforms.arrow_udfs import TableFunction, flat_map_batches

USERS_PER_STEP = 4096
STEPS_PER_TASK = 8  # a task costs a Python worker a third of a second before any work


@dataclass(frozen=True)
class UserPartitions:
    """Users' rows, or rows that name the shards to read them from.

    Reading a shard in the task that scores it spares a shuffle and a second set of workers.
    """

    rows: DataFrame
    to_users: Callable[[pa.Table], Iterable[pa.Table]]

    @classmethod
    def of_shards(cls, spark: SparkSession, buckets: int, read: Callable[[int], pa.Table]) -> Self:
        """Return the users of the first so many buckets. A task fetches only its own shards."""

        def to_users(numbers: pa.Table) -> Iterator[pa.Table]:
            for shard in map(read, numbers["id"].to_pylist()):
                for first in range(0, len(shard), USERS_PER_STEP):
                    yield shard.slice(first, USERS_PER_STEP)

        return cls(spark.range(buckets), to_users)  # a task for each core

    @classmethod
    def of_rows(cls, users: DataFrame, count: int) -> Self:
        """Return so many users' rows, spread over tasks."""
        steps = count // USERS_PER_STEP + 1
        tasks = min(steps, STEPS_PER_TASK + steps // STEPS_PER_TASK)
        return cls(users.repartition(tasks, "user_id"), lambda rows: [rows])

    def map(self, function: TableFunction, schema: pa.Schema) -> DataFrame:
        """Return what a function makes of each batch of users."""
        to_users = self.to_users  # `self` holds a DataFrame, which cannot be sent
        return flat_map_batches(self.rows, lambda rows: map(function, to_users(rows)), schema)


def user_rows(users: UserPartitions, manifest: Manifest) -> DataFrame:
    """Return the users' shard rows as a DataFrame."""
    schema = {
        "user_id": pa.type_for_alias(manifest.user_id_type),
        "vector": pa.list_(pa.float32()),
        "likes": pa.list_(pa.int32()),
    }
    return users.map(lambda rows: rows, pa.schema(schema))


def likes_by_user(likes: DataFrame) -> DataFrame:
    """Return `user_id` and `liked`, their item ids with the latest first."""
    like = F.struct(*(name for name in ("timestamp", "item_id") if name in likes.columns))
    liked = F.sort_array(F.collect_list(like), asc=False)["item_id"].alias("liked")
    return likes.groupBy("user_id").agg(liked)


def with_todays_likes(users: DataFrame, likes: DataFrame) -> DataFrame:
    """Return the users who have likes now, known to the model or not, with `liked`."""
    return users.join(likes_by_user(likes), "user_id", "right")


def image_lists(
    users: UserPartitions | pa.Table,
    items: Callable[[], ItemSide],
    manifest: Manifest,
    k: int,
    memory_mb: float,
) -> DataFrame | pa.Table:
    """Return the users' lists. Users who are in this process's memory are scored here."""
    schema = pa.schema(
        {
            "user_id": pa.type_for_alias(manifest.user_id_type),
            "rank": pa.int32(),
            "item_id": pa.type_for_alias(manifest.item_id_type),
            "score": pa.float32(),
            "source": pa.string(),
        }
    )

    def lists(rows: pa.Table) -> pa.Table:
        found = items().recommend(rows, k, memory_mb)
        return found.append_column("user_id", rows["user_id"].take(found["row"]))

    if isinstance(users, UserPartitions):
        return users.map(lists, schema)
    return lists(users).select(schema.names).cast(schema)
