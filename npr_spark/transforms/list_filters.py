"""Cutting and regrouping tables of lists. Ids are compared as text, whatever their types."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T


def as_ids(name: str, kind: T.DataType) -> Column:
    """Return a column as ids of a type. Text such as `007`, which no number is, gives null."""
    text = F.col(name).cast("string")
    return F.when(text.try_cast(kind).cast("string") == text, text.try_cast(kind)).alias(name)


def matching(rows: DataFrame, others: DataFrame, on: Mapping[str, str]) -> DataFrame:
    """Return the rows that match one of the others. `on` maps their columns to the others'."""
    return _joined(rows, others, on, "semi")


def without(rows: DataFrame, others: DataFrame | None, on: Mapping[str, str]) -> DataFrame:
    """Return the rows that match none of the others. `on` maps their columns to the others'."""
    return rows if others is None else _joined(rows, others, on, "anti")


def _joined(rows: DataFrame, others: DataFrame, on: Mapping[str, str], how: str) -> DataFrame:
    keys = (F.col(theirs).cast("string").alias(f"_{ours}") for ours, theirs in on.items())
    equal = [F.col(ours).cast("string") == F.col(f"_{ours}") for ours in on]
    return rows.join(others.select(*keys), equal, how)


def closed_up(lists: DataFrame, list_column: str) -> DataFrame:
    """Return the lists ranked from 1 again, after some rows have gone."""
    place = F.row_number().over(Window.partitionBy(list_column).orderBy("rank"))
    return lists.withColumn("rank", place)


def one_row_a_user(lists: DataFrame) -> DataFrame:
    """Return each user's list as one row, with `items` in the order of their ranks."""
    shared = [name for name in ("source", "model_version", "generated_at") if name in lists.columns]
    entry = F.struct("rank", *(n for n in lists.columns if n not in ("user_id", "rank", *shared)))
    return lists.groupBy("user_id", *shared).agg(F.sort_array(F.collect_list(entry)).alias("items"))
