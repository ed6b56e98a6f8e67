"""Matching the ids of two sources."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import Source
from npr_spark.errors import DataError


@dataclass(frozen=True)
class Overlap:
    """How far the ids of some rows are found in others."""

    rows: int
    ids: int
    """Distinct ones."""
    missing: int
    """Distinct ids that the others lack."""
    example: object
    """The least of those."""


def with_same_id_type(
    left: DataFrame, right: DataFrame, column: str
) -> tuple[DataFrame, DataFrame]:
    """Return both sides with text ids if one has integers and one text, so that `7` joins `7`."""
    if left.schema[column].dataType == right.schema[column].dataType:
        return left, right
    text = F.col(column).cast("string")
    return left.withColumn(column, text), right.withColumn(column, text)


def among(rows: DataFrame, others: DataFrame, column: str) -> DataFrame:
    """Return the rows whose id is one of the others'."""
    return rows.join(others, column, "semi").select(*rows.columns)


def overlap(rows: DataFrame, others: DataFrame, column: str) -> Overlap:
    """Count the rows, their ids and those of them that the others lack, in one pass."""
    rows, others = with_same_id_type(rows, others, column)
    known = others.select(column, F.lit(True).alias("known")).distinct()
    joined = rows.groupBy(column).count().join(known, column, "left")
    missing = f"if(known, NULL, {column})"
    counts = "coalesce(sum(count), 0)", "count(*)", f"count({missing})", f"min({missing})"
    return Overlap(*joined.selectExpr(*counts).collect()[0])


def require_shared_ids(
    column: str, first: tuple[Source, DataFrame], second: tuple[Source, DataFrame]
) -> None:
    """Refuse two sources that have no id in common, with an id of each."""
    left, right = with_same_id_type(first[1], second[1], column)
    if among(left, right, column).isEmpty():
        ours, theirs = (rows.agg(F.min(column)).collect()[0][0] for rows in (left, right))
        raise DataError(
            f"no {column} of {first[0]} is in {second[0]}. They have such ids as {ours!r} and "
            f"{theirs!r}. See `columns` and `expressions`."
        )
