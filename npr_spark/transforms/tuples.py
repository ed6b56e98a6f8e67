"""The tuples that training streams."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.core.training.splits import KNOWN, PARTS, POSITIVES, Bucket, Stage
from npr_spark.core.training.tuple_draws import draw_tuples
from npr_spark.transforms.arrow_udfs import map_groups

TUPLES_PER_CHUNK = 250_000  # a chunk is a file, and what the reader holds at once
PAIRS = pa.schema(
    dict.fromkeys(["user", "item", "negative"], pa.int32())
    | {"stage": pa.string(), "bucket": pa.int32(), "chunk": pa.int32()}
)


def like_tuples(split: DataFrame, buckets: int) -> DataFrame:
    """Each like once, with its part of the split as a number. A bucket stays in one file."""
    part = F.array_position(F.lit(list(PARTS)), F.col("split")) - 1
    rows = split.select("user", "item", part.cast("int").alias("part"), "bucket")
    return rows.repartition(buckets, "bucket")


def pair_tuples(
    split: DataFrame,
    *,
    buckets: int,
    items: int,
    draws_per_user: Mapping[Stage, float],
    negatives: int,
    seed: int,
) -> DataFrame:
    """The paper's tuples. Each bucket and stage has its own stream of random numbers."""

    def draw(rows: pa.Table) -> pa.Table:
        number, bucket = rows["bucket"][0].as_py(), Bucket(rows, items)
        stages = []
        for stream, stage in enumerate(POSITIVES):
            row, item, negative = draw_tuples(
                bucket.likes(POSITIVES[stage]),
                bucket.likes(KNOWN[stage]),
                draws_per_user[stage],
                negatives,
                np.random.default_rng([seed, number, stream]),
            )
            columns = [
                bucket.users[row],
                item,
                negative,
                pa.repeat(stage, len(row)),
                pa.repeat(number, len(row)),
                np.arange(len(row)) // TUPLES_PER_CHUNK,
            ]
            stages.append(pa.table(columns, schema=PAIRS))
        return pa.concat_tables(stages)

    rows = split.select("user", "item", "split", "bucket").repartition(buckets, "bucket")
    return map_groups(rows, "bucket", draw, PAIRS)


def stage_sizes(split: DataFrame) -> DataFrame:
    """One row: each stage's likes and its users who have any, and the highest user index."""
    counts = [F.count_if(F.col("split").isin(*parts)).alias(s) for s, parts in POSITIVES.items()]
    return (
        split.groupBy("user")
        .agg(*counts)
        .agg(
            F.max("user").alias("last_user"),
            *(F.sum(stage).alias(f"{stage}_likes") for stage in POSITIVES),
            *(F.count_if(F.col(stage) > 0).alias(f"{stage}_users") for stage in POSITIVES),
        )
    )
