"""What may be listed, and for whom."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.core.products.trees import join_path, split_path


def as_ids(name: str, kind: T.DataType) -> Column:
    """Null for text that is not how a number of that type is written, such as `007`."""
    text = F.col(name).cast("string")
    return F.when(text.try_cast(kind).cast("string") == text, text.try_cast(kind)).alias(name)


def only(rows: DataFrame, others: DataFrame, *columns: str) -> DataFrame:
    return _joined(rows, others, columns, "semi")


def without(rows: DataFrame, others: DataFrame | None, *columns: str) -> DataFrame:
    return rows if others is None else _joined(rows, others, columns, "anti")


def _joined(rows: DataFrame, others: DataFrame, columns: Sequence[str], how: str) -> DataFrame:
    typed = others.select(*(as_ids(name, rows.schema[name].dataType) for name in columns))
    return rows.join(typed, list(columns), how).select(*rows.columns)


def outside_categories(rows: DataFrame, denied: Sequence[str]) -> DataFrame:
    levels = F.regexp_replace("category", r'^\s*\["|"\]\s*$', "")
    path = F.regexp_replace(F.regexp_replace(levels, r'>+|",\s*"', " > "), r"\s+", " ")
    ended = F.concat(F.lower(F.trim(path)), F.lit(" > "))
    for category in denied:
        inside = ended.startswith(f"{join_path(split_path(category)).lower()} > ")
        rows = rows.where(~F.coalesce(inside, F.lit(False)))
    return rows


def owned_by(owners: DataFrame, items: DataFrame) -> DataFrame:
    """`user_id` and `item_id`, for each item of each row's `owner_id`."""
    typed = owners.select("user_id", as_ids("owner_id", items.schema["owner_id"].dataType))
    return typed.join(items.select("owner_id", "item_id"), "owner_id").select("user_id", "item_id")


def closed_up(lists: DataFrame) -> DataFrame:
    """Ranks from 1 again, after some rows have gone."""
    return lists.withColumn(
        "rank", F.row_number().over(Window.partitionBy("user_id").orderBy("rank"))
    )


def one_row_a_user(lists: DataFrame) -> DataFrame:
    shared = [name for name in ("source", "model_version", "generated_at") if name in lists.columns]
    entry = F.struct("rank", *(n for n in lists.columns if n not in ("user_id", "rank", *shared)))
    return lists.groupBy("user_id", *shared).agg(F.sort_array(F.collect_list(entry)).alias("items"))
