"""The `runs` table, and the gate that compares tonight's figures with the last good ones."""

from collections.abc import Mapping
from datetime import UTC, datetime

import pyarrow as pa

from npr_spark.errors import DataError
from npr_spark.workspace import Workspace

TABLE = "runs"
SCHEMA = pa.schema(
    {
        "at": pa.timestamp("us", "UTC"),
        "job": pa.string(),
        "status": pa.string(),
        "figures": pa.map_(pa.string(), pa.float64()),
        "reason": pa.string(),
    }
)
GOOD, REFUSED = "good", "refused"
STEADY_SHARE = 0.05

Figures = Mapping[str, float]


def record(workspace: Workspace, job: str, figures: Figures, refusal: str | None = None) -> None:
    """Add a row. Rows are kept for good, so a `refusal` must hold no user's id."""
    if not workspace.in_production:
        return
    row = {
        "at": datetime.now(UTC),
        "job": job,
        "status": REFUSED if refusal else GOOD,
        "figures": [(name, float(value)) for name, value in figures.items()],
        "reason": refusal,
    }
    workspace.warehouse.append(TABLE, pa.Table.from_pylist([row], SCHEMA))


def require_no_collapse(
    workspace: Workspace, job: str, figures: Figures, unrecorded: Figures | None = None
) -> None:
    """Raise if a figure has fallen too far below that of the last good run which has it.

    `unrecorded` are earlier figures which the table lacks. One that is too small to be steady is
    not compared.
    """
    if not (workspace.in_production and (runs := workspace.warehouse.find(TABLE))):
        return
    earlier = dict(unrecorded or {})
    good = runs.to_arrow(["at", "figures"], where={"job": [job], "status": [GOOD]})
    # Likes and photos may be ingested in turns, each with figures of its own.
    for pairs in good.sort_by("at")["figures"].to_pylist():
        earlier.update(pairs)
    for name, before in sorted(earlier.items()):
        least = (1 - workspace.config.gates.max_drop) * before
        if before >= STEADY_SHARE and figures.get(name, before) < least:
            refusal = f"{name} fell from {before:,.6g} in the last good run to {figures[name]:,.6g}"
            record(workspace, job, figures, refusal)
            raise DataError(f"{refusal}. If that is right, run once with gates.max_drop=1.")
