"""What a Delta table's commits and properties say: whose it is, and which rows it has."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.errors import DataError

FORMAT_VERSION, OLDEST_FORMAT = 4, 3
FORMAT = "npr_spark_format"
NOTES_PROPERTY = "npr_spark.notes"
# Any other operation is taken to have changed the rows.
MAINTENANCE = {
    "OPTIMIZE",
    "VACUUM START",
    "VACUUM END",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "COMPUTE STATS",
}

Notes = Mapping[str, Any]


@dataclass(frozen=True)
class Commit:
    version: int
    time: datetime
    changes_rows: bool
    notes: Notes | None
    """What our job recorded. None for another writer's commit."""


@dataclass(frozen=True)
class TableState:
    version: int
    data_version: int
    """The last version that may have changed the rows."""
    notes: Notes
    edited: bool
    """Whether another writer may have changed the rows since our last commit."""


def commits_in(history: DataFrame) -> list[Commit]:
    """Return the commits of a `DESCRIBE HISTORY`, the latest first."""
    micros = F.unix_micros("timestamp")  # a collected timestamp would be in the local time zone
    rows = history.select("version", micros, "operation", "userMetadata").collect()
    return [
        Commit(
            version,
            datetime.fromtimestamp(time / 1e6, UTC),
            operation not in MAINTENANCE,
            json.loads(metadata) if (metadata or "").startswith(f'{{"{FORMAT}": ') else None,
        )
        for version, time, operation, metadata in sorted(rows, reverse=True)
    ]


def state_of(name: str, commits: Sequence[Commit], notes: Notes) -> TableState:
    """Return a table's state, or refuse a format that this release does not read."""
    if notes[FORMAT] > FORMAT_VERSION:
        raise DataError(f"a later release wrote the {name} table. Upgrade npr-spark.")
    if notes[FORMAT] < OLDEST_FORMAT:
        raise DataError(f"the {name} table has format {notes[FORMAT]}, which was never released")
    if last := next((commit for commit in commits if commit.changes_rows), None):
        return TableState(commits[0].version, last.version, notes, edited=last.notes is None)
    # Delta has dropped the commit that wrote the rows, so its writer is unknown.
    return TableState(commits[0].version, commits[-1].version - 1, notes, edited=True)
