"""The likes and the catalog, as the later jobs want them."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

NOT_CONTENT = ("priority", "categories")  # a generated product id does not depend on these


def with_same_id_type(
    left: DataFrame, right: DataFrame, column: str
) -> tuple[DataFrame, DataFrame]:
    """Where one side has integers and the other text, both get text, so that `7` joins `7`."""
    if left.schema[column].dataType == right.schema[column].dataType:
        return left, right
    text = F.col(column).cast("string")
    return left.withColumn(column, text), right.withColumn(column, text)


def among(rows: DataFrame, others: DataFrame, column: str) -> DataFrame:
    return rows.join(others, column, "semi").select(*rows.columns)


def with_more_tags(rows: DataFrame, more: DataFrame, key: str) -> DataFrame:
    """A row's own tags come first, and the rest are sorted, so that row order decides nothing."""
    gathered = F.sort_array(F.array_distinct(F.flatten(F.collect_list("tags"))))
    added = more.groupBy(F.col(key).cast("string").alias("tagged")).agg(gathered.alias("added"))
    own = [F.coalesce("tags", F.array())] if "tags" in rows.columns else []
    tags = F.array_distinct(F.concat(*own, F.coalesce("added", F.array())))
    joined = rows.join(added, F.col(key).cast("string") == F.col("tagged"), "left")
    return joined.withColumn("tags", F.when(F.size(tags) > 0, tags)).drop("tagged", "added")


def once_each(likes: DataFrame) -> DataFrame:
    """Return each like once, with the time when it was first given."""
    if "timestamp" not in likes.columns:
        return likes.select("user_id", "item_id").distinct()
    return likes.groupBy("user_id", "item_id").agg(F.min("timestamp").alias("timestamp"))


def not_undone(events: DataFrame, is_undo: Column) -> DataFrame:
    """Return each like that stands once, with the time of the first like after the last undo.

    Where times are equal or missing, the order cannot be told, and the undo wins.
    """
    pairs, time = events.groupBy("user_id", "item_id"), F.col("timestamp")
    if "timestamp" not in events.columns:
        return pairs.agg(F.bool_or(is_undo).alias("undone")).where("NOT undone").drop("undone")
    found = pairs.agg(
        F.collect_list(F.when(~is_undo, time)).alias("liked_at"),
        F.max(F.when(is_undo, time)).alias("undone_at"),
        F.bool_or(is_undo & time.isNull()).alias("undated_undo"),
    )
    never_undone = F.col("undone_at").isNull()
    since = F.array_min(F.filter("liked_at", lambda at: never_undone | (at > F.col("undone_at"))))
    standing = found.where(~F.col("undated_undo") & (never_undone | since.isNotNull()))
    return standing.select("user_id", "item_id", since.alias("timestamp"))


def with_at_least(likes: DataFrame, column: str, count: int) -> DataFrame:
    """The likes of the users, or of the items, that have this many."""
    if count <= 1:
        return likes
    frequent = likes.groupBy(column).count().where(F.col("count") >= count)
    return among(likes, frequent, column)


def catalog(likes: DataFrame, items: DataFrame | None, *, liked_only: bool) -> DataFrame:
    """The items plus whatever is liked. `item` numbers them from 0, in the order of their ids."""
    ids = likes.select("item_id")
    if items is not None and not liked_only:
        ids = ids.union(items.select("item_id"))
    numbered = ids.distinct().withColumn("item", F.row_number().over(Window.orderBy("item_id")) - 1)
    return numbered if items is None else numbered.join(items, "item_id", "left")


def with_product_ids(products: DataFrame) -> DataFrame:
    """A catalog with no ids gets them from its rows' content, so they survive reordering."""
    if "product_id" in products.columns:
        return products
    content = [name for name in products.columns if name not in NOT_CONTENT]
    merged = [F.first(name).alias(name) for name in content]
    if "priority" in products.columns:
        merged.append(F.max("priority").alias("priority"))
    if "categories" in products.columns:
        paths = F.sort_array(F.array_distinct(F.flatten(F.collect_list("categories"))))
        merged.append(F.when(F.size(paths) > 0, paths).alias("categories"))
    return products.groupBy(product_id_of(products.columns).alias("product_id")).agg(*merged)


def product_id_of(columns: Sequence[str]) -> Column:
    """Return the id of a product with these columns: its own, or else a hash of its content."""
    if "product_id" in columns:
        return F.col("product_id")
    content = [name for name in columns if name not in NOT_CONTENT]
    return F.substring(F.sha2(F.to_json(F.struct(*content)), 256), 1, 20)
