"""Going back to the last champion, and to the lists that it made."""

import logging

from npr_spark.errors import DataError
from npr_spark.filters.rules import IMAGES, PRODUCTS, Catalog, Rules
from npr_spark.jobs.products import write_lists
from npr_spark.jobs.recommend import recommend
from npr_spark.publishing import runs
from npr_spark.publishing.served_models import update_rules
from npr_spark.publishing.takedown import still_current
from npr_spark.storage.registry import Version
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def rollback(workspace: Workspace, products: bool = False) -> int:
    """Make the last champion the champion again, under today's rules. Returns its version."""
    catalog = PRODUCTS if products else IMAGES
    try:
        left, restored = _go_back(workspace, catalog)
    except Exception:
        runs.record(workspace, "rollback", {}, f"failed: the model of {catalog.section}")
        raise
    figures = {f"{catalog.section}: from version": left, f"{catalog.section}: to version": restored}
    runs.record(workspace, "rollback", figures)
    log.info("version %d of %s is the champion again", restored, workspace.model_name(catalog))
    return restored


def _go_back(workspace: Workspace, catalog: Catalog) -> tuple[int, int]:
    """Return the versions before and after. The alias moves last, so a rerun is safe."""
    registry, name = workspace.registry, workspace.model_name(catalog)
    registry.require_own(name)
    if not (target := registry.replaced_by(name, champion := registry.champion(name))):
        raise DataError(f"{name} has no earlier champion to go back to")
    rules = workspace.rules(catalog).require_whole()
    update_rules(workspace, target, rules, may_allow_more=False)
    _restore_lists(workspace, target, rules)
    registry.reinstate(name, served := registry.republish(name, target))
    return champion.number, served.number


def _restore_lists(workspace: Workspace, version: Version, rules: Rules) -> None:
    warehouse, table = workspace.warehouse, rules.catalog.lists
    replaced = warehouse.state(table)
    if earlier := warehouse.earlier_lists(table, version.number):
        lists = rules.apply(still_current(workspace, table, earlier.rows))
    else:
        log.info("version %d has no lists that are still kept, so it scores anew", version.number)
        _score_anew(workspace, version, rules)
        lists = warehouse.read(table).rows
    metadata = rules.metadata(version.number)
    if replaced:  # with the same key, `run` does not fit again what has just been rolled back
        metadata = metadata.updated(key=replaced.metadata.key)
    warehouse.write(table, lists, metadata)


def _score_anew(workspace: Workspace, version: Version, rules: Rules) -> None:
    if rules.catalog == PRODUCTS:
        write_lists(workspace, version, rules)
    else:
        settings = workspace.config.recommend.in_production(version.number)
        recommend(workspace.configured(recommend=settings))
