"""Holding likes out, and numbering the users."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.transforms import hashing


def with_parts(
    likes: DataFrame, *, validation: float, test: float, seed: int, latest: bool
) -> DataFrame:
    """Return the likes with `split`. A hash decides it, so a like has the same part every night.

    With `latest`, each user's latest likes are held out, and `later` counts those after each.
    """
    draw = hashing.uniform(seed, "user_id", "item_id")
    if latest:
        if "timestamp" not in likes.columns:
            raise DataError("train.recency needs likes with a timestamp column")
        user = Window.partitionBy("user_id")
        later = F.row_number().over(user.orderBy(F.desc("timestamp"), draw)) - 1
        likes = likes.withColumn("later", later)
        # It rounds a user's parts up or down, and must not be the number that orders the users.
        rounding = hashing.uniform(-1 - seed, "user_id")
        draw = (F.col("later") + rounding) / F.count("*").over(user)
    part = F.when(draw < test, "test").when(draw < test + validation, "validation")
    return likes.withColumn("split", part.otherwise("train"))


def numbered(parted: DataFrame, items: DataFrame, buckets: int) -> DataFrame:
    """Return the `split` table, from likes with their parts."""
    # Buckets are about equally full, so interleaving their users numbers all of them with few
    # gaps, and with no sort across buckets.
    in_bucket = Window.partitionBy("bucket").orderBy(hashing.uniform(0, "user_id"), "user_id")
    user = (F.dense_rank().over(in_bucket) - 1) * buckets + F.col("bucket")
    return (
        parted.join(items.select("item_id", "item"), "item_id")
        .withColumn("bucket", hashing.bucket("user_id", buckets))
        .repartition(buckets, "bucket")
        .select("user_id", "item_id", "split", user.alias("user"), "item", "bucket", *order(parted))
    )


def order(likes: DataFrame) -> list[str]:
    """Return the column that orders each user's likes, if they have one."""
    return [name for name in likes.columns if name == "later"]
