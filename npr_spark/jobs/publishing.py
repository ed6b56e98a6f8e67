"""Replacing a table of lists."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.jobs import runs
from npr_spark.jobs.workspace import Workspace
from npr_spark.tables import WRITTEN_BY

log = logging.getLogger(__name__)


def publish_lists(
    workspace: Workspace,
    table: str,
    lists: DataFrame,
    model_version: int,
    served: int,
    eligible: int,
) -> None:
    """Only the production tables are gated."""
    job, figures = WRITTEN_BY.get(table), {"users served": served, "eligible": eligible}
    if not eligible:
        raise DataError(f"the filters leave nothing for {table} to list")
    if job:
        runs.require_no_collapse(workspace, job, figures)
    stamps = {"model_version": F.lit(model_version), "generated_at": F.current_timestamp()}
    workspace.warehouse.write(table, lists.withColumns(stamps), {"model_version": model_version})
    if job:
        runs.record(workspace, job, figures)
    log.info("wrote %s with model version %d", table, model_version)
