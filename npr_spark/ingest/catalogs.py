"""Building the catalogs: the items with their indices and tags, and the products with their ids."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

NOT_CONTENT = ("priority", "categories")  # a generated product id does not depend on these


def with_more_tags(rows: DataFrame, more: DataFrame, key: str) -> DataFrame:
    """Return the rows with the tags of `more` after their own, sorted so that order is fixed."""
    by_id = more.groupBy(F.col(key).cast("string").alias("tagged"))
    added = by_id.agg(merged_lists("tags").alias("added"))
    own = [F.coalesce("tags", F.array())] if "tags" in rows.columns else []
    tags = F.array_distinct(F.concat(*own, F.coalesce("added", F.array())))
    joined = rows.join(added, F.col(key).cast("string") == F.col("tagged"), "left")
    return joined.withColumn("tags", F.when(F.size(tags) > 0, tags)).drop("tagged", "added")


def merged_lists(lists: Column | str) -> Column:
    """Return an aggregate: the distinct values of a group's lists, sorted."""
    return F.sort_array(F.array_distinct(F.flatten(F.collect_list(lists))))


def with_item_indices(items: DataFrame, broadcast: bool = False) -> DataFrame:
    """Return the items with `item`, which numbers them from 0 in the order of their ids.

    Only the ids are sorted. With `broadcast`, which suits few ids, no wide row is shuffled either.
    """
    index = F.row_number().over(Window.orderBy("item_id")) - 1
    indices = items.select("item_id", index.alias("item"))
    if items.columns == ["item_id"]:
        return indices
    return (F.broadcast(indices) if broadcast else indices).join(items, "item_id")


def with_product_ids(products: DataFrame) -> DataFrame:
    """Return the products with ids. Made-up ones come from the content, and survive reordering."""
    if "product_id" in products.columns:
        return products
    merged = [F.first(name).alias(name) for name in products.columns if name not in NOT_CONTENT]
    if "priority" in products.columns:
        merged.append(F.max("priority").alias("priority"))
    if "categories" in products.columns:
        paths = merged_lists("categories")
        merged.append(F.when(F.size(paths) > 0, paths).alias("categories"))
    return products.groupBy(product_id_of(products.columns).alias("product_id")).agg(*merged)


def product_id_of(columns: Sequence[str]) -> Column:
    """Return the id of a product with these columns: its own, or else a hash of its content."""
    if "product_id" in columns:
        return F.col("product_id")
    content = [name for name in columns if name not in NOT_CONTENT]
    return F.substring(F.sha2(F.to_json(F.struct(*content)), 256), 1, 20)
