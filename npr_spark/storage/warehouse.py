"""The Delta tables that the jobs share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from pyspark.sql import SparkSession

from npr_spark.config import Config
from npr_spark.environment import on_databricks
from npr_spark.errors import DataError, ForeignTableError
from npr_spark.job_specs import WRITTEN_BY
from npr_spark.storage import files, staging
from npr_spark.storage.delta import DeltaLog, Rows, Table, job_of, shared_lineage
from npr_spark.storage.homes import CatalogSchema, Home, Session, Subfolders, not_ours
from npr_spark.storage.local_delta import LocalDeltaLog
from npr_spark.storage.metadata import (
    METADATA_PROPERTY,
    OLDEST_FORMAT,
    Commit,
    TableMetadata,
    TableState,
)
from npr_spark.storage.spark_delta import SparkDeltaLog

# It bounds both VACUUM and time travel. Delta 4.1 and later ignore `VACUUM ... RETAIN`.
FILE_RETENTION = "delta.deletedFileRetentionDuration"
LOG_RETENTION, USUAL_LOG_RETENTION = "delta.logRetentionDuration", timedelta(days=30)
PROPERTIES = {
    # With deletion vectors, a table's files would hold rows that the table does not.
    "delta.enableDeletionVectors": "false",
    # Statistics would slow a write, and copy the least and greatest user id into the log.
    "delta.dataSkippingNumIndexedCols": "0",
}


@dataclass(frozen=True)
class Warehouse:
    """Delta tables, and a folder for the files that go with them."""

    session: Session
    home: Home
    folder: str
    retention: timedelta
    """How long a replaced version stays readable."""
    pinned: bool = False
    """Whether a table that it has seen is read at that version, whatever others have committed
    since. That suits one run of the jobs, and spares it the tables' histories."""
    _seen: dict[str, TableState | None] = field(default_factory=dict, init=False)
    _properties: dict[str, dict[str, str]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, session: Session, config: Config, pinned: bool) -> Self:
        """Return the warehouse that a config names."""
        home = (CatalogSchema if config.in_catalog() else Subfolders)(config.warehouse)
        return cls(session, home, config.folder(), config.clean.retention(), pinned)

    @property
    def spark(self) -> SparkSession:
        return self.session()

    def namespace(self, study: str) -> Self:
        """Return a warehouse inside this one, for a study's own tables and files."""
        return replace(self, home=self.home.namespace(study), folder=f"{self.folder}/_{study}")

    def read(self, name: str) -> Table:
        """Return a table's latest version, or raise if there is none."""
        if not (table := self.find(name)):
            raise DataError(f"there is no {name} table yet. Run {job_of(name)} first.")
        return table

    def find(self, name: str) -> Table | None:
        """Return a table's latest version, or None if there is none."""
        return self.log(name).table(state) if (state := self.state(name)) else None

    def find_own(self, *names: str) -> list[Table]:
        """Return those of these tables that we have. The user may have others of such names."""
        return [self.read(name) for name in names if self.has(name)]

    def ingested_with(self, table: Table, name: str) -> Table | None:
        """Return an optional table from the same run of ingest, and not one left by an earlier."""
        if name not in table.metadata.tables:
            return None
        shared_lineage(table, companion := self.read(name))
        return companion

    def names(self, besides: Collection[str] = ()) -> list[str]:
        """Return the names of the tables that we wrote, trial tables among them."""
        found = self.home.names(self.session)
        return [name for name in found if name not in besides and self.has(name)]

    def has(self, name: str) -> bool:
        """Return whether we have this table. A copy of ours under another name is the user's."""
        try:
            state = self.state(name)
        except ForeignTableError:
            return False
        return state is not None and state.metadata.table in (None, name)

    def state(self, name: str) -> TableState | None:
        """Return a table's version and metadata, or None if there is no table."""
        if self.pinned and name in self._seen:
            return self._seen[name]
        self._seen[name] = state = self._latest_state(name)
        return state

    def properties(self, name: str) -> dict[str, str]:
        """Return a table's properties."""
        if not (self.pinned and name in self._properties):
            self._properties[name] = self.log(name).properties()
        return self._properties[name]

    def log(self, name: str) -> DeltaLog:
        """Return a table's log, through the quickest engine that can serve it."""
        if self._shares_table_files() and self.folder.startswith("/") and not on_databricks():
            local = LocalDeltaLog(self.session, Path(self.folder, name))
            if local.is_plain():
                return local
        return SparkDeltaLog(self.spark, self.home, name)

    def files(self, table: Table) -> list[str]:
        """Return Parquet files with this version's rows, which can be opened without Spark."""
        if self._shares_table_files():
            return [f"{self.folder}/{table.name}/{path}" for path in table.file_paths()]
        folder, key = self.staging_place(table)
        if (found := staging.staged_files(folder, key)) is None:
            found = staging.stage(table.rows, self.log(table.name).partition_columns(), folder, key)
        return found

    def staging_place(self, table: Table) -> tuple[str, str]:
        """Return the folder for a table's Parquet copy, and the name of this version's."""
        return f"{self.folder}/{staging.FOLDER}/{table.name}", table.key.replace("/", "-")

    def commit_of_lists(self, name: str, model_version: int) -> Commit | None:
        """Return our latest commit of the lists that a model version made."""
        for commit in self.log(name).commits():
            if commit.metadata and commit.metadata.model_version == model_version:
                return commit
        return None

    def earlier_lists(self, name: str, model_version: int) -> Table | None:
        """Return the latest lists that a model version made, if they are still kept."""
        if not (commit := self.commit_of_lists(name, model_version)) or not commit.metadata:
            return None
        self.keep_files(name, max(self.retention, age_of_files(commit)))
        return self.log(name).earlier_table(TableState.after([commit], commit.metadata))

    def keep_files(self, name: str, retention: timedelta) -> None:
        """Set how long a table's replaced versions are kept and can be read."""
        self.set_properties(name, retention_properties(retention))

    def set_properties(self, name: str, properties: Mapping[str, str]) -> None:
        """Set some of a table's properties, with no commit if it has them already."""
        if not properties.items() <= (current := self.properties(name)).items():
            self.log(name).set_properties(properties)
            current.update(properties)

    def upgrade(self, name: str) -> None:
        """Copy the metadata of a table of format 3 to a property, which outlasts its commits."""
        if (state := self.state(name)) and state.metadata.npr_spark_format == OLDEST_FORMAT:
            self.set_properties(name, {METADATA_PROPERTY: state.metadata.to_json()})

    def write(
        self,
        name: str,
        rows: Rows,
        metadata: TableMetadata | None = None,
        partition_by: Sequence[str] = (),
    ) -> None:
        """Replace a table's rows, schema and metadata. A reader gets the old rows or the new."""
        if not self.state(name):  # which refuses a table that is not ours
            self.home.claim(self.session, name)
        text = (metadata or TableMetadata()).for_table(name).to_json()
        properties = PROPERTIES | retention_properties(self.retention) | {METADATA_PROPERTY: text}
        try:
            self.log(name).replace(rows, text, properties, partition_by)
        finally:
            self._seen.pop(name, None)
            self._properties.pop(name, None)

    def append(self, name: str, rows: Rows) -> None:
        """Add rows to a table, which is created if need be."""
        if not self.state(name):
            self.write(name, rows)
            return
        self.upgrade(name)
        self._seen.pop(name, None)
        self.log(name).append(rows, TableMetadata(table=name).to_json())

    def save(self, name: str, text: str) -> str:
        """Write a file beside the tables, and return where it is."""
        files.write(location := f"{self.folder}/{name}", text.encode())
        return location

    def _shares_table_files(self) -> bool:
        """Return whether the tables lie in the folder that this process shares with Spark."""
        return isinstance(self.home, Subfolders) and self.home.root == self.folder

    def _latest_state(self, name: str) -> TableState | None:
        log = self.log(name)
        if not (commits := log.commits()):
            return None
        metadata = next((commit.metadata for commit in commits if commit.metadata), None)
        # The property serves once Delta has dropped our last commit.
        metadata = metadata or TableMetadata.from_json(
            log.properties().get(METADATA_PROPERTY), name
        )
        if metadata:
            return TableState.after(commits, metadata)
        if not self.home.is_claimed(name):
            raise not_ours(f"{name} table that npr-spark did not write")
        return _state_without_metadata(log, commits, name)


def _state_without_metadata(log: DeltaLog, commits: list[Commit], name: str) -> TableState:
    """Return the state of a table of format 3 that has lost our commits. It fits no other."""
    lineage = dict.fromkeys(WRITTEN_BY.values(), f"lost for {name}")
    metadata = TableMetadata(npr_spark_format=OLDEST_FORMAT, key="lost", lineage=lineage)
    table = log.table(TableState.after(commits, metadata))
    if "model_version" in table.columns:
        versions = table.to_arrow(["model_version"], limit=1)["model_version"].to_pylist()
        metadata = metadata.updated(model_version=versions[0] if versions else 0)
    return TableState.after(commits, metadata)


def age_of_files(commit: Commit) -> timedelta:
    """Return a retention that keeps a commit's files, which were written before it."""
    return timedelta(days=(datetime.now(UTC) - commit.time).days + 2)


def retention_properties(retention: timedelta) -> dict[str, str]:
    """Return the table properties that keep replaced versions for so long."""
    keys = [FILE_RETENTION, LOG_RETENTION] if retention > USUAL_LOG_RETENTION else [FILE_RETENTION]
    return dict.fromkeys(keys, f"interval {round(retention.total_seconds())} seconds")
