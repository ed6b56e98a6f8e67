"""The tuples that training streams."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.training.splits import PARTS, POSITIVES, Bucket
from npr_spark.training.tuple_draws import TUPLES_PER_CHUNK, TupleRule
from npr_spark.transforms.arrow_udfs import map_groups
from npr_spark.transforms.split import order

PAIRS = pa.schema(
    dict.fromkeys(["user", "item", "negative"], pa.int32())
    | {"stage": pa.string(), "bucket": pa.int32(), "chunk": pa.int32()}
)


def like_tuples(split: DataFrame, buckets: int) -> DataFrame:
    """Return each like once, with its part of the split as a number. A bucket stays in one file."""
    part = F.array_position(F.lit(list(PARTS)), F.col("split")) - 1
    rows = split.select("user", "item", part.cast("int").alias("part"), "bucket", *order(split))
    return rows.repartition(buckets, "bucket")


def pair_tuples(split: DataFrame, buckets: int, items: int, rule: TupleRule) -> DataFrame:
    """Return the paper's tuples, for every stage."""

    def draw(rows: pa.Table) -> pa.Table:
        number, bucket = rows["bucket"][0].as_py(), Bucket(rows, items)
        stages = []
        for stage in POSITIVES:
            tuples = rule.tuples(number, bucket, stage)
            count = len(tuples["user"])
            places = pa.repeat(stage, count), pa.repeat(number, count)
            chunks = np.arange(count) // TUPLES_PER_CHUNK
            stages.append(pa.table([*tuples.values(), *places, chunks], schema=PAIRS))
        return pa.concat_tables(stages)

    rows = split.select("user", "item", "split", "bucket").repartition(buckets, "bucket")
    return map_groups(rows, "bucket", draw, PAIRS)


def stage_sizes(split: DataFrame) -> DataFrame:
    """Return one row: each stage's likes and its users who have any, and the highest user index."""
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
