"""Bringing a model's catalog up to date without training: new items, gone items and filters."""

from dataclasses import replace

from npr_spark.errors import DataError
from npr_spark.filters.rules import Rules
from npr_spark.models.versions.item_side import Constraints
from npr_spark.scoring.new_items import write_new_items
from npr_spark.scoring.todays_items import TodaysItems
from npr_spark.storage.delta import shared_lineage
from npr_spark.storage.model_files import ModelFiles
from npr_spark.workspace import Workspace


def todays_items(workspace: Workspace, files: ModelFiles, rules: Rules) -> TodaysItems:
    """Return the model's catalog with new items added and today's filters applied."""
    warehouse, manifest = workspace.warehouse, files.manifest()
    today = TodaysItems(files, workspace.config.recommend.device)
    shared_lineage(likes := warehouse.read("likes"), items := warehouse.read("items"))
    types = [str(likes.schema.field(name).type) for name in ("user_id", "item_id")]
    if types != [manifest.user_id_type, manifest.item_id_type]:
        raise DataError("ids have changed between numbers and text since training. Run train.")
    if likes.key != manifest.likes_stamp:
        today = replace(today, new_item_files=write_new_items(workspace, files, items))
    ids, listing = today.item_ids(), rules.listing
    allowed = listing.allows(ids)
    constraints = Constraints(
        None if allowed.all() else allowed, listing.owner_numbers(ids), listing.per_owner
    )
    return replace(today, rules=constraints)
