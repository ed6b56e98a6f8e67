"""A takedown on its own, with no ingest and no scoring."""

from npr_spark.errors import DataError
from npr_spark.filters.rules import IMAGES, PRODUCTS
from npr_spark.publishing.takedown import MAIN_LISTS, Takedown, take_down
from npr_spark.workspace import Workspace


def withdraw(workspace: Workspace) -> None:
    """Apply the rules everywhere, and raise if any could not be. Lists may be left short."""
    if not any(map(workspace.warehouse.has, (IMAGES.table, PRODUCTS.table, *MAIN_LISTS))):
        raise DataError(f"{workspace.config.warehouse} has no tables to withdraw anything from")
    takedown = Takedown()
    take_down(workspace, takedown, lists_are_new=False)
    if takedown.report_withdrawn and not takedown.faults:
        from npr_spark.jobs.report import report  # its libraries take seconds to import

        with takedown.step("report"):
            report(workspace)
    takedown.record(workspace, "withdraw")
    takedown.raise_first_fault()
