"""Taking deleted users, deleted items and denied ids out of lists, without scoring."""

import logging

from pyspark.sql import DataFrame

from npr_spark.jobs import eligibility
from npr_spark.jobs.workspace import Workspace
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.transforms import catalog
from npr_spark.transforms.list_filters import as_ids, closed_up, without

log = logging.getLogger(__name__)


def withdraw(workspace: Workspace) -> None:
    """Lists may be left short, until the next `recommend` or `products`."""
    for name in (IMAGE_LISTS, PRODUCT_LISTS):
        if table := workspace.warehouse.find(name):
            kept = still_allowed(workspace, name, table.rows)
            if gone := table.rows.count() - kept.count():
                workspace.warehouse.write(
                    name, kept, {"model_version": table.notes["model_version"]}
                )
            log.info("took %s rows out of %s", f"{gone:,}", name)


def still_allowed(workspace: Workspace, name: str, lists: DataFrame) -> DataFrame:
    """By the deny lists as they are now, and by the last ingest that passed."""
    warehouse, filters = workspace.warehouse, workspace.config.filters
    key, own, listed, people = {
        IMAGE_LISTS: ("item_id", filters.images, "items", "likes"),
        PRODUCT_LISTS: ("product_id", filters.products, "products", "photos"),
    }[name]

    def among(rows: DataFrame, present: DataFrame, column: str) -> DataFrame:
        return catalog.among(
            rows, present.select(as_ids(column, rows.schema[column].dataType)), column
        )

    lists = among(
        lists, eligibility.permitted(workspace, warehouse.read(listed).rows, own, key), key
    )
    users = (active := warehouse.read(people)).rows.select("user_id")
    if name == IMAGE_LISTS:
        lists = without(lists, active.rows, "user_id", "item_id")
        if named := warehouse.ingested_with(active, "users"):
            users = users.union(named.rows.select("user_id"))
    lists = without(among(lists, users, "user_id"), eligibility.deleted_users(workspace), "user_id")
    return closed_up(lists)
