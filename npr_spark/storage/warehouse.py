"""The Delta tables that the jobs share."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Self
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, Row, SparkSession

from npr_spark.config import Config
from npr_spark.errors import DataError, ForeignTableError
from npr_spark.storage import files, staging
from npr_spark.storage.commits import (
    FORMAT,
    FORMAT_VERSION,
    NOTES_PROPERTY,
    OLDEST_FORMAT,
    Commit,
    Notes,
    TableState,
    commits_in,
    state_of,
)
from npr_spark.storage.table_homes import CatalogSchema, Home, Subfolders, history, not_ours
from npr_spark.tables import WRITTEN_BY

LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession"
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
class Table:
    """One version of a table."""

    name: str
    rows: DataFrame
    state: TableState

    @property
    def version(self) -> int:
        return self.state.version

    @property
    def notes(self) -> Notes:
        """What the job that wrote it recorded. `lineage` maps each job behind it to a run's id."""
        return self.state.notes

    @property
    def stamp(self) -> str:
        """Changes whenever the rows may have, even if the table was deleted and made again."""
        return f"{self.notes['lineage'][WRITTEN_BY[self.name]]}/{self.state.data_version}"


@dataclass(frozen=True)
class Warehouse:
    """Delta tables, and a folder for the files that go with them."""

    spark: SparkSession
    home: Home
    folder: str
    retention: timedelta
    """How long a replaced version stays readable."""
    pinned: bool = False
    """Whether a table that it has seen is read at that version, whatever others have committed
    since. That suits one run of the jobs, and spares it the tables' histories."""
    own_session: bool = False
    """Whether the session is ours alone, so that its last commit is ours too."""
    _seen: dict[str, TableState] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, spark: SparkSession, config: Config, pinned: bool, own_session: bool) -> Self:
        home = (CatalogSchema if config.in_catalog() else Subfolders)(config.warehouse)
        return cls(spark, home, config.folder(), config.clean.retention(), pinned, own_session)

    def namespace(self, study: str) -> Self:
        return replace(self, home=self.home.namespace(study), folder=f"{self.folder}/_{study}")

    def read(self, name: str) -> Table:
        """The latest version, pinned: later commits do not change its rows."""
        if not (table := self.find(name)):
            raise DataError(
                f"there is no {name} table yet. Run {WRITTEN_BY.get(name, 'recommend')} first."
            )
        return table

    def find(self, name: str) -> Table | None:
        return self._at(name, state) if (state := self.state(name)) else None

    def names(self, besides: Collection[str] = ()) -> list[str]:
        """Return the names of the tables that we wrote, trial tables among them."""
        found = self.home.names(self.spark)
        return [name for name in found if name not in besides and self.has(name)]

    def has(self, name: str) -> bool:
        """Return whether we have this table. A copy of ours under another name is the user's."""
        try:
            state = self.state(name)
        except ForeignTableError:
            return False
        return state is not None and state.notes.get("table", name) == name

    def find_own(self, *names: str) -> list[Table]:
        """Return those of these tables that we have. The user may have others of such names."""
        return [self.read(name) for name in names if self.has(name)]

    def state(self, name: str) -> TableState | None:
        """Return a table's version and notes, or None if there is no table."""
        state = self._seen.get(name) or self._latest(name)
        if state and self.pinned:
            self._seen[name] = state
        return state

    def commits(self, name: str) -> list[Commit]:
        """Return the commits that Delta still keeps, the latest first."""
        found = history(self.spark, self.home, name)
        return [] if found is None else commits_in(found)

    def files(self, table: Table) -> list[str]:
        """Parquet files with this version's rows, which can be opened without Spark."""
        if isinstance(self.home, Subfolders) and self.home.root == self.folder:
            return self.home.own_files(table.name, table.rows)
        folder, key = self.staging_place(table)
        if (found := staging.staged_files(folder, key)) is None:
            partitions = self._detail(table.name).partitionColumns
            found = staging.stage(table.rows, partitions, folder, key)
        return found

    def staging_place(self, table: Table) -> tuple[str, str]:
        """Return the folder for a table's Parquet copy, and the key of this version's."""
        key = f"{table.notes['commit']}-{table.state.data_version}"
        return f"{self.folder}/{staging.FOLDER}/{table.name}", key

    def commit_with(self, name: str, notes: Notes) -> Commit | None:
        """Return our latest commit that was made with these notes."""
        found = (c for c in self.commits(name) if c.notes and notes.items() <= c.notes.items())
        return next(found, None)

    def latest_with(self, name: str, notes: Notes) -> Table | None:
        """Return the latest version that was written with these notes, if it is still kept."""
        if not (commit := self.commit_with(name, notes)):
            return None
        self.keep_files(name, max(self.retention, age_of_files(commit)))
        try:
            table = self._at(name, state_of(name, [commit], commit.notes or {}))
            return replace(table, rows=table.rows.localCheckpoint())
        except (PySparkException, Py4JJavaError) as error:
            # The log no longer reaches back to it, or its files have been vacuumed.
            if isinstance(error, AnalysisException) or "FILE_NOT_EXIST" in str(error):
                return None
            raise

    def keep_files(self, name: str, retention: timedelta) -> None:
        """Set how long a table's replaced versions are kept and can be read."""
        self.set_properties(name, _retention_properties(retention))

    def keeps_files_for(self, name: str, retention: timedelta) -> bool:
        return _retention_properties(retention).items() <= self._detail(name).properties.items()

    def set_properties(self, name: str, properties: Mapping[str, str]) -> None:
        """Set some of a table's properties, with no commit if it has them already."""
        if properties.items() <= self._detail(name).properties.items():
            return
        pairs = ", ".join(f"'{key}' = {_sql_text(value)}" for key, value in properties.items())
        self.sql(name, f"ALTER TABLE {self.home.sql_name(name)} SET TBLPROPERTIES ({pairs})")

    def sql(self, name: str, command: str) -> None:
        """Run a command that commits to a table."""
        self._seen.pop(name, None)
        self.spark.sql(command)

    def upgrade(self, name: str) -> None:
        """Copy the notes of a table of format 3 to its properties, which outlast its commits."""
        if (state := self.state(name)) and state.notes[FORMAT] == OLDEST_FORMAT:
            self.set_properties(name, {NOTES_PROPERTY: json.dumps(state.notes)})

    def ingested_with(self, table: Table, name: str) -> Table | None:
        """An optional table from the same run of ingest. One left by an earlier run is ignored."""
        if name not in table.notes["tables"]:
            return None
        shared_lineage(table, companion := self.read(name))
        return companion

    def write(
        self, name: str, rows: DataFrame, notes: Notes, partition_by: Sequence[str] = ()
    ) -> None:
        """Replace a table's rows, schema and notes in one commit."""
        theirs: dict[str, str] = {}  # REPLACE would drop what the user has set on the table
        if self.state(name):  # which refuses a table that is not ours
            detail = self._detail(name)
            theirs = detail.properties | (
                {"comment": detail.description} if detail.description else {}
            )
        else:
            self.home.claim(self.spark, name)

        def save(metadata: str) -> None:
            ours = PROPERTIES | _retention_properties(self.retention) | {NOTES_PROPERTY: metadata}
            writer = rows.writeTo(self.home.sql_name(name)).using("delta")
            if partition_by:
                writer = writer.partitionedBy(*(rows[column] for column in partition_by))
            for key, value in (theirs | ours).items():
                writer = writer.tableProperty(key, value)
            writer.options(userMetadata=metadata, partitionOverwriteMode="static").createOrReplace()

        self._commit(name, notes, save)

    def append(self, name: str, rows: DataFrame) -> None:
        def save(metadata: str) -> None:
            writer = rows.write.format("delta").mode("append")
            self.home.append(writer.option("userMetadata", metadata), name)

        if self.state(name):
            self.upgrade(name)
            self._commit(name, {}, save)
        else:
            self.write(name, rows, {})

    def save(self, name: str, text: str) -> str:
        """A file beside the tables. Returns where it is."""
        files.write(location := f"{self.folder}/{name}", text.encode())
        return location

    def _commit(self, name: str, notes: Notes, save: Callable[[str], None]) -> None:
        # The format comes first, which is how our commits are told from others'.
        ours = {FORMAT: FORMAT_VERSION, "table": name, "commit": uuid4().hex}
        notes = {**ours, **notes, **ours}
        self._seen.pop(name, None)
        if self.own_session:
            self.spark.conf.unset(LAST_COMMIT)  # Delta makes no commit that would change nothing
        save(metadata := json.dumps(notes))
        if self.own_session and (version := self.spark.conf.get(LAST_COMMIT, None)):
            self._seen[name] = TableState(int(version), int(version), json.loads(metadata), False)

    def _at(self, name: str, state: TableState) -> Table:
        reader = self.spark.read.format("delta").option("versionAsOf", state.version)
        return Table(name, self.home.load(reader, name), state)

    def _detail(self, name: str) -> Row:
        return self.spark.sql(f"DESCRIBE DETAIL {self.home.sql_name(name)}").collect()[0]

    def _latest(self, name: str) -> TableState | None:
        """The notes of our last commit are in the table's properties too, once Delta drops it."""
        if not (commits := self.commits(name)):
            return None
        last = next((commit for commit in commits if commit.changes_rows), None)
        if last and last.notes:
            return state_of(name, commits, last.notes)
        if stored := self._detail(name).properties.get(NOTES_PROPERTY):
            return state_of(name, commits, json.loads(stored))
        notes = next((commit.notes for commit in commits if commit.notes), None)
        if notes or self.home.is_claimed(name):
            return state_of(name, commits, notes or self._lost_notes(name))
        raise not_ours(f"{name} table that npr-spark did not write")

    def _lost_notes(self, name: str) -> Notes:
        """Return notes for a table of format 3 that has lost our commits. It fits no other."""
        rows = self.home.load(self.spark.read.format("delta"), name)
        first = rows.first() if "model_version" in rows.columns else None
        return {
            FORMAT: OLDEST_FORMAT,
            "commit": "lost",
            "lineage": dict.fromkeys(WRITTEN_BY.values(), f"lost for {name}"),
            "tables": [],
            "model_version": first.model_version if first else 0,
        }


def age_of_files(commit: Commit) -> timedelta:
    """Return a retention that keeps a commit's files, which were written before it."""
    return timedelta(days=(datetime.now(UTC) - commit.time).days + 2)


def shared_lineage(*tables: Table) -> dict[str, str]:
    """The job runs behind these tables. Tables from different runs of a job do not fit together."""
    lineage: dict[str, str] = {}
    origin: dict[str, str] = {}
    for table in tables:
        for job, run in table.notes["lineage"].items():
            if lineage.setdefault(job, run) != run:
                raise DataError(
                    f"the {table.name} and {origin[job]} tables come from different runs of {job}. "
                    f"Run {WRITTEN_BY[table.name]} again."
                )
            origin.setdefault(job, table.name)
    return lineage


def _retention_properties(retention: timedelta) -> dict[str, str]:
    keys = [FILE_RETENTION, LOG_RETENTION] if retention > USUAL_LOG_RETENTION else [FILE_RETENTION]
    return dict.fromkeys(keys, f"interval {round(retention.total_seconds())} seconds")


def _sql_text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
