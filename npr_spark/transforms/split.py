"""Holding likes out, and numbering the users."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.transforms import hashing


def split_likes(
    likes: DataFrame, items: DataFrame, *, validation: float, test: float, buckets: int, seed: int
) -> DataFrame:
    """Each like's part of the split, which is the same every night, and its indices."""
    draw = hashing.uniform(seed, "user_id", "item_id")
    part = F.when(draw < test, "test").when(draw < test + validation, "validation")
    # Buckets are about equally full, so interleaving their users numbers all of them with few
    # gaps, and with no sort across buckets.
    in_bucket = Window.partitionBy("bucket").orderBy(hashing.uniform(0, "user_id"), "user_id")
    user = (F.dense_rank().over(in_bucket) - 1) * buckets + F.col("bucket")
    return (
        likes.join(items.select("item_id", "item"), "item_id")
        .withColumn("bucket", hashing.bucket("user_id", buckets))
        .repartition(buckets, "bucket")
        .select(
            "user_id",
            "item_id",
            part.otherwise("train").alias("split"),
            user.alias("user"),
            "item",
            "bucket",
        )
    )
