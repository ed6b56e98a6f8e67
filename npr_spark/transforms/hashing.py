"""Randomness that depends on ids alone: not on row order, partitioning or an id's type."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def uniform(seed: int, *columns: str) -> Column:
    """Return a number in [0, 1) that the seed and these columns' values decide."""
    digest = F.xxhash64(F.lit(seed), *(F.col(name).cast("string") for name in columns))
    return F.shiftrightunsigned(digest, 11) / 2.0**53


def sample_of(rows: DataFrame, size: int, seed: int, *columns: str) -> DataFrame:
    """Return about this many rows, or all if there are fewer."""
    return rows.where(uniform(seed, *columns) < size / max(rows.count(), 1))


def bucket(column: str, buckets: int) -> Column:
    """Return each id's bucket, as `ids.bucket_of` does without Spark."""
    return (F.crc32(F.col(column).cast("string").cast("binary")) % buckets).cast("int")


def fingerprint(rows: DataFrame) -> list[object]:
    """Return the number of rows, and a hash of them that does not depend on their order."""
    digest = F.xxhash64(F.to_json(F.struct(*rows.columns))).cast("decimal(38, 0)")
    return list(map(str, rows.agg(F.count("*"), F.sum(digest)).collect()[0]))
