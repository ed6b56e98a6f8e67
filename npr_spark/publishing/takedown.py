"""Takedowns: applying today's rules to all that has been published, with no scoring."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from npr_spark.errors import DataError
from npr_spark.filters.rules import IMAGES, PRODUCTS, Catalog, Rules
from npr_spark.job_specs import WRITTEN_BY
from npr_spark.publishing import leftovers, runs, stored_reports
from npr_spark.publishing.lists import obeys
from npr_spark.steps import Steps
from npr_spark.storage.delta import Table
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS, SIMILAR_ITEMS, SOME_USERS_LISTS
from npr_spark.transforms.list_filters import matching, without
from npr_spark.workspace import Workspace

MAIN_LISTS = IMAGE_LISTS, PRODUCT_LISTS
WORKING_TABLES = WRITTEN_BY.keys() - {*MAIN_LISTS, SIMILAR_ITEMS}

log = logging.getLogger(__name__)


@dataclass
class Takedown(Steps):
    """What a takedown did, and which steps failed. In a `run`, the other jobs are steps too."""

    figures: dict[str, float] = field(default_factory=dict)
    report_withdrawn: bool = False

    def record(self, workspace: Workspace, job: str) -> None:
        """Add a row to `runs`."""
        failed = f"failed: {', '.join(self.faults)}" if self.faults else None
        with self.step("the runs table"):
            runs.record(workspace, job, self.figures, failed)


def take_down(
    workspace: Workspace, takedown: Takedown, *, lists_are_new: bool, written: Collection[str] = ()
) -> None:
    """Cut every table of lists, then update the registered models and the stored reports.

    `lists_are_new` says that the jobs before it went well, and `written` names their tables. A
    model whose lists are among those gets exactly today's rules. Any other still refuses all that
    it did, since this config may not be the one with its filters.
    """
    warehouse, rules = workspace.warehouse, dict[Catalog, Rules]()
    for catalog in (IMAGES, PRODUCTS):
        with takedown.step(f"filters.{catalog.section}"):
            if warehouse.has(catalog.table) or warehouse.state(catalog.lists):
                rules[catalog] = workspace.rules(catalog)
                rules[catalog].require_whole()
    if not rules:
        return

    names = list(MAIN_LISTS)
    with takedown.step("listing the tables"):
        names += warehouse.names(besides=[*WORKING_TABLES, *names])
    for name in names:
        with takedown.step(name):
            catalog = PRODUCTS if name == PRODUCT_LISTS else IMAGES
            if catalog in rules and (table := warehouse.find(name)) and _holds_lists(table):
                gone = _cut(workspace, table, rules[catalog], lists_are_new)
                takedown.figures[f"rows taken out of {name}"] = gone
    if lists_are_new:
        with takedown.step("the working tables"):
            leftovers.remove(workspace, next(iter(rules.values())).deleted_users)

    with takedown.step("the report"):
        takedown.report_withdrawn = stored_reports.withdraw_from_warehouse(
            workspace, stored_reports.forbidden_by(rules)
        )
    for catalog in rules:
        with takedown.step(f"the model of {catalog.section}"):
            may_allow_more = lists_are_new and catalog.lists in written
            _update_models(workspace, rules, catalog, may_allow_more, takedown)


def still_current(workspace: Workspace, name: str, lists: DataFrame) -> DataFrame:
    """Return the lists less users whom the last ingest lacks, and items that they like by now."""
    warehouse, by_user = workspace.warehouse, {"user_id": "user_id"}
    if name == PRODUCT_LISTS:
        photos = warehouse.find("photos")
        return matching(lists, photos.rows, by_user) if photos else lists
    if not (likes := warehouse.find("likes")):
        return lists
    users = likes.rows.select("user_id")
    if named := warehouse.ingested_with(likes, "users"):
        users = users.union(named.rows.select("user_id"))
    if name != IMAGE_LISTS:  # `recommend.users` may name users whom no source has
        users = users.union(lists.where("source = 'fallback'").select("user_id"))
    return without(matching(lists, users, by_user), likes.rows, by_user | {"item_id": "item_id"})


def _holds_lists(table: Table) -> bool:
    return "rank" in table.columns and table.metadata.model_version > 0


def _cut(workspace: Workspace, table: Table, rules: Rules, lists_are_new: bool) -> int:
    """Rewrite a table less what the rules forbid. Returns how many rows went."""
    lists = table.rows
    if lists_are_new and obeys(table, rules):
        return 0
    in_use = *MAIN_LISTS, SOME_USERS_LISTS, workspace.config.recommend.table
    if table.name in in_use and not lists_are_new:
        lists = still_current(workspace, table.name, lists)
    kept = rules.apply(lists).localCheckpoint()
    if gone := table.count() - kept.count():
        workspace.warehouse.write(table.name, kept, rules.metadata(table.metadata.model_version))
    log.info("took %s rows out of %s", f"{gone:,}", table.name)
    return gone


def _update_models(
    workspace: Workspace,
    rules: Mapping[Catalog, Rules],
    catalog: Catalog,
    may_allow_more: bool,
    takedown: Takedown,
) -> None:
    # Imported here, so that the lists are cut even if MLflow is broken.
    from npr_spark.publishing.served_models import update_rules

    registry, name, own = workspace.registry, workspace.model_name(catalog), rules[catalog]
    champion, versions = registry.find_champion(name), registry.own_versions(name)
    for version in sorted(versions, key=lambda each: each != champion):
        with takedown.step(f"version {version.number} of {name}"):
            update_rules(workspace, version, own, may_allow_more=may_allow_more and not own.faults)
            stored_reports.withdraw_from_run(version.run, stored_reports.forbidden_by(rules))
    is_out_of_reach = not champion.run.is_ours if champion else not versions
    forbids_some = bool(workspace.config.filters.sources() or own.left_out())
    if is_out_of_reach and forbids_some and workspace.warehouse.state(catalog.lists):
        raise DataError(
            f"{catalog.lists} is cut, but its model is not this warehouse's, and may still serve "
            "what should go. Run withdraw where the model was made, or train one here."
        )
