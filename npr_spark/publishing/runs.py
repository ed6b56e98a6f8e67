"""The `runs` table, and the gate that compares tonight's figures with the last good ones."""

from collections.abc import Mapping

from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.workspace import Workspace

GOOD, REFUSED = "good", "refused"
STEADY_SHARE = 0.05

Figures = Mapping[str, float]


def record(workspace: Workspace, job: str, figures: Figures, refusal: str | None = None) -> None:
    """Add a row. Rows are kept for good, so a `refusal` must hold no user's id."""
    if workspace.in_production:
        pairs = (F.lit(part) for name, value in figures.items() for part in (name, float(value)))
        row = workspace.spark.range(1, numPartitions=1).select(
            F.current_timestamp().alias("at"),
            F.lit(job).alias("job"),
            F.lit(REFUSED if refusal else GOOD).alias("status"),
            F.create_map(*pairs).cast("map<string, double>").alias("figures"),
            F.lit(refusal).cast("string").alias("reason"),
        )
        workspace.warehouse.append("runs", row)


def require_no_collapse(
    workspace: Workspace, job: str, figures: Figures, unrecorded: Figures | None = None
) -> None:
    """Raise if a figure has fallen too far below the last good run's.

    `unrecorded` are figures of that run which its row lacks. A figure that either run lacks is not
    compared, nor one too small to be steady.
    """
    if not (workspace.in_production and (runs := workspace.warehouse.find("runs"))):
        return
    good = runs.rows.where((F.col("job") == job) & (F.col("status") == GOOD))
    # Likes and photos may be ingested in turns, each with figures of its own.
    good = good.where(F.arrays_overlap(F.map_keys("figures"), F.lit(list(figures))))
    last = good.orderBy(F.desc("at")).first()
    earlier = {**(unrecorded or {}), **(last.figures if last else {})}
    for name, before in sorted(earlier.items()):
        least = (1 - workspace.config.gates.max_drop) * before
        if before >= STEADY_SHARE and figures.get(name, before) < least:
            refusal = f"{name} fell from {before:,.6g} in the last good run to {figures[name]:,.6g}"
            record(workspace, job, figures, refusal)
            raise DataError(f"{refusal}. If that is right, run once with gates.max_drop=1.")
