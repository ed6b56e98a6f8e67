"""Going back to the last champion, and to the lists that it made."""

import logging

from npr_spark.errors import DataError
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.withdraw import still_allowed
from npr_spark.jobs.workspace import Workspace
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS

log = logging.getLogger(__name__)


def rollback(workspace: Workspace, products: bool = False) -> int:
    """Returns the version that is the champion again. The alias moves last, so a rerun is safe."""
    config, registry, warehouse = workspace.config, workspace.registry, workspace.warehouse
    name = config.mlflow.product_model if products else config.mlflow.image_model
    table = PRODUCT_LISTS if products else IMAGE_LISTS
    if not (target := registry.replaced_by(name, registry.champion(name))):
        raise DataError(f"{name} has no earlier champion to go back to")
    notes = {"model_version": target.number}
    if earlier := warehouse.latest_with(table, notes):
        warehouse.write(table, still_allowed(workspace, table, earlier.rows), notes)
    elif products:
        raise DataError(f"the lists of version {target.number} of {name} are no longer kept")
    else:
        log.info("version %d has no lists that are still kept, so it scores anew", target.number)
        recommend(workspace.configured(recommend=config.recommend.in_production(target.number)))
    registry.reinstate(name, target)
    log.info("version %d of %s is the champion again", target.number, name)
    return target.number
