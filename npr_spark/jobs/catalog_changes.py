"""Bringing a model's catalog up to date without training: new items, gone items and filters."""

from dataclasses import replace

from npr_spark.config.nightly import ImageFilters
from npr_spark.errors import DataError
from npr_spark.jobs.eligibility import listing
from npr_spark.jobs.new_items import write_new_items
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.model_files import ModelFiles
from npr_spark.storage.todays_items import TodaysItems
from npr_spark.storage.warehouse import Table, shared_lineage
from npr_spark.transforms.arrow_udfs import arrow_schema


def todays_items(workspace: Workspace, files: ModelFiles, likes: Table | None) -> TodaysItems:
    """The driver holds an id and an owner for each item."""
    config, manifest, filters = workspace.config, files.manifest(), workspace.config.filters.images
    today = TodaysItems(files, config.recommend.device)
    changed = likes is not None and likes.stamp != manifest.likes_stamp
    if not changed and filters == ImageFilters():
        return today
    likes = likes or workspace.warehouse.read("likes")
    shared_lineage(likes, items := workspace.warehouse.read("items"))
    types = list(map(str, arrow_schema(likes.rows, "user_id", "item_id").types))
    if types != [manifest.user_id_type, manifest.item_id_type]:
        raise DataError("ids have changed between numbers and text since training. Run train.")
    listed = listing(workspace, items.rows, with_owners=bool(filters.per_owner))
    if changed:
        today = replace(today, new_item_files=write_new_items(workspace, files, items.rows))
    return replace(today, rules=listed.rules(today.item_ids()))
