"""The likes and the catalog, as the later jobs want them."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F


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
    """A repeated like counts once, from when it was first given."""
    if "timestamp" not in likes.columns:
        return likes.distinct()
    return likes.groupBy("user_id", "item_id").agg(F.min("timestamp").alias("timestamp"))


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
    content = [name for name in products.columns if name != "priority"]
    ranked = [F.max("priority").alias("priority")] if "priority" in products.columns else []
    product_id = F.substring(F.sha2(F.to_json(F.struct(*content)), 256), 1, 20).alias("product_id")
    return products.groupBy(product_id).agg(*(F.first(n).alias(n) for n in content), *ranked)
