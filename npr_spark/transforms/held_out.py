"""Holding likes out for a comparison, and sampling the users to score."""

from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.transforms.hashing import uniform


def is_later(likes: DataFrame, cutoff: datetime | None, share: float, seed: int) -> Column:
    """A like with no time is taken to be an old one."""
    if cutoff is None:
        return uniform(seed, "item_id", "user_id") < share  # not the order that `sample` hashes
    if "timestamp" not in likes.columns:
        raise DataError("compare.cutoff needs likes with a timestamp column")
    return F.coalesce(F.col("timestamp") >= cutoff, F.lit(False))


def existing_items(items: DataFrame, likes: DataFrame, cutoff: datetime) -> DataFrame:
    """Those known to have been there at the cutoff: liked before it, or created before it."""
    liked = likes.select("item_id", F.lit(True).alias("liked")).distinct()
    created = F.col("created_at") < cutoff if "created_at" in items.columns else F.lit(False)
    return items.join(liked, "item_id", "left").where(F.col("liked") | created).drop("liked")


def sampled_users(known: DataFrame, truth: DataFrame, most: int) -> DataFrame:
    """At most this many of the users in `truth`, with their item ids there and in `known`."""
    ids = truth.select("user_id").distinct().orderBy(uniform(0, "user_id"), "user_id").limit(most)
    likes = known.select("user_id", F.col("item_id").alias("known")).unionByName(
        truth.select("user_id", F.col("item_id").alias("truth")), allowMissingColumns=True
    )
    lists = (F.collect_list(name).alias(name) for name in ("known", "truth"))
    return likes.join(F.broadcast(ids), "user_id").groupBy("user_id").agg(*lists)
