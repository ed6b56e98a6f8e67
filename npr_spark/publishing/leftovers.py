"""Removing deleted users and photos from the tables that a night's jobs may not rewrite."""

from collections.abc import Iterator
from functools import reduce

from pyspark.sql import DataFrame

from npr_spark.storage.delta import Table
from npr_spark.transforms.list_filters import matching, without
from npr_spark.workspace import Workspace


def remove(workspace: Workspace, deleted_users: DataFrame | None) -> dict[str, int]:
    """Rewrite each such table that has rows to lose. Returns how many, by table."""
    removed = {}
    for table, kept in _what_stays(workspace, deleted_users):
        if count := table.rows.count() - kept.count():
            workspace.warehouse.write(table.name, kept, table.metadata)
            removed[table.name] = count
    return removed


def _what_stays(
    workspace: Workspace, deleted_users: DataFrame | None
) -> Iterator[tuple[Table, DataFrame]]:
    warehouse = workspace.warehouse
    if deleted_users is not None:  # these tables stay when their sources leave the config
        for table in warehouse.find_own("users", "photos"):
            yield table, without(table.rows, deleted_users, {"user_id": "user_id"})
    if (new := warehouse.find("new_items")) and (items := warehouse.find("items")):
        yield new, matching(new.rows, items.rows, {"item_id": "item_id"})
    if not (cache := warehouse.find("image_features")):
        return
    tables = warehouse.find_own("items", "photos")
    # A trial on some of the users must not cost the others' features, which took hours.
    if not any(table.metadata.user_share < 1 for table in tables):
        named = [table.rows.select("image") for table in tables if "image" in table.columns]
        images = reduce(
            lambda some, more: some.union(more), named, cache.rows.select("image").limit(0)
        )
        yield cache, matching(cache.rows, images, {"image": "image"})
