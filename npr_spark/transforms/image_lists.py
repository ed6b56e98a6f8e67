"""Scoring users in the executors: their lists, and the metrics of those lists."""

from collections.abc import Callable, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from npr_spark.core.ranking.metrics import PER_USER
from npr_spark.core.versions.evaluation import tallies
from npr_spark.core.versions.item_side import ItemSide
from npr_spark.core.versions.manifest import Manifest
from npr_spark.transforms.arrow_udfs import map_batches

USERS_PER_TASK = 4096
TALLIES = pa.schema(
    {"ranker": pa.string(), "k": pa.int32(), "users": pa.int64(), "shown": pa.list_(pa.int32())}
    | dict.fromkeys(PER_USER, pa.float64())
)


def shard_rows(
    spark: SparkSession,
    buckets: int,
    read: Callable[[int], pa.Table],
    manifest: Manifest,
    *held_out: str,
) -> DataFrame:
    """The users of the first so many buckets. Each executor fetches only the shards it reads."""
    schema = pa.schema(
        {"user_id": pa.type_for_alias(manifest.user_id_type), "vector": pa.list_(pa.float32())}
        | dict.fromkeys(["likes", *held_out], pa.list_(pa.int32()))
    )
    numbers = spark.range(buckets, numPartitions=buckets)
    return map_batches(
        numbers, lambda batch: pa.concat_tables(map(read, batch["id"].to_pylist())), schema
    )


def with_later_likes(users: DataFrame, likes: DataFrame) -> DataFrame:
    """Adds `exclude`, all that each user likes now, and the users whom the model has not seen."""
    liked = likes.groupBy("user_id").agg(F.collect_list("item_id").alias("exclude"))
    return users.join(liked, "user_id", "full")


def image_lists(
    users: DataFrame, items: Callable[[], ItemSide], manifest: Manifest, k: int, memory_mb: float
) -> DataFrame:
    def lists(rows: pa.Table) -> pa.Table:
        found = items().recommend(rows, k, memory_mb)
        return found.append_column("user_id", rows["user_id"].take(found["row"]))

    schema = {
        "user_id": pa.type_for_alias(manifest.user_id_type),
        "rank": pa.int32(),
        "item_id": pa.type_for_alias(manifest.item_id_type),
        "score": pa.float32(),
        "source": pa.string(),
    }
    return map_batches(_spread(users, manifest.users), lists, pa.schema(schema))


def list_metrics(
    users: DataFrame,
    user_count: int,
    items: Callable[[], ItemSide],
    lengths: Sequence[int],
    memory_mb: float,
) -> DataFrame:
    """A row for each ranker and k: mean metrics, and how many distinct items were `shown`."""

    def tally(rows: pa.Table) -> pa.Table:
        return pa.Table.from_pylist(list(tallies(items(), rows, lengths, memory_mb)), TALLIES)

    return (
        map_batches(_spread(users, user_count), tally, TALLIES)
        .where("users > 0")
        .groupBy("ranker", "k")
        .agg(
            F.sum("users").alias("users"),
            *((F.sum(name) / F.sum("users")).alias(name) for name in PER_USER),
            F.size(F.array_distinct(F.flatten(F.collect_list("shown")))).alias("shown"),
        )
    )


def _spread(users: DataFrame, count: int) -> DataFrame:
    return users.repartition(count // USERS_PER_TASK + 1, "user_id")
