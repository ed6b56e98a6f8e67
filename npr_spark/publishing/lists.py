"""Writing and reading tables of lists under the rules."""

import logging
from datetime import UTC, datetime

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.filters.rules import Rules
from npr_spark.job_specs import WRITTEN_BY
from npr_spark.publishing import runs
from npr_spark.storage.delta import Rows, Table
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def require_some_allowed(rules: Rules) -> None:
    """Say what the rules leave out, and refuse rules that leave nothing."""
    name = rules.catalog.table
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in rules.left_out().items())
    if not len(rules.listing.items):
        raise DataError(f"the filters leave no {name} to list: {left_out}")
    if left_out:
        log.info("%s that are not listed: %s", name, left_out)


def publish_lists(
    workspace: Workspace,
    table: str,
    lists: Rows,
    model_version: int,
    rules: Rules,
    eligible: int,
    why_empty: str,
) -> int:
    """Write lists that obey the rules, and return how many users have one.

    Lists for nobody are refused, with `why_empty`. Only the production tables are gated.
    """
    lists, served = _stamped_and_counted(lists, model_version)
    job, figures = WRITTEN_BY.get(table), {"users served": served, "eligible": eligible}
    if not served:
        refusal = f"nobody would get a list in {table}: {why_empty}"
        if job:
            runs.record(workspace, job, figures, refusal)
        raise DataError(refusal)
    if job:
        runs.require_no_collapse(workspace, job, figures)
    workspace.warehouse.write(table, lists, rules.metadata(model_version))
    if job:
        runs.record(workspace, job, figures)
    log.info("wrote %s with model version %d", table, model_version)
    return served


def _stamped_and_counted(lists: Rows, model_version: int) -> tuple[Rows, int]:
    """Return the lists with `model_version` and `generated_at`, and how many users have one."""
    if isinstance(lists, DataFrame):
        lists = lists.localCheckpoint()  # or counting and writing would both score them
        stamps = {"model_version": F.lit(model_version), "generated_at": F.current_timestamp()}
        return lists.withColumns(stamps), lists.where("rank = 1").count()
    version, now = pa.scalar(model_version, pa.int32()), datetime.now(UTC)
    lists = lists.append_column("model_version", pa.repeat(version, len(lists)))
    lists = lists.append_column("generated_at", pa.repeat(now, len(lists)))
    return lists, len(lists["user_id"].unique())


def obeys(table: Table, rules: Rules) -> bool:
    """Return whether a table of lists was written under these very rules."""
    return not table.state.edited and table.metadata.rules == rules.key


def allowed_lists(table: Table, rules: Rules) -> DataFrame:
    """Return a table's lists as today's rules leave them."""
    return table.rows if obeys(table, rules) else rules.apply(table.rows)
