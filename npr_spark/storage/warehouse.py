"""The Delta tables that the jobs share."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

from delta import DeltaTable
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameWriter, Row, SparkSession
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.storage import files
from npr_spark.tables import WRITTEN_BY

FORMAT_VERSION = 3
LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession"
CLAIM = "_npr_spark"  # a file that says the folder is ours, before its first commit does
MARK = '{"npr_spark_format": '


@dataclass(frozen=True)
class Table:
    """One version of a table."""

    name: str
    location: str
    version: int
    rows: DataFrame
    notes: Mapping[str, Any]
    """What the job that wrote it recorded. `lineage` maps each job behind it to that run's id."""

    @property
    def stamp(self) -> str:
        """Changes whenever the rows may have, even if the table was deleted and made again."""
        return f"{self.notes['lineage'][WRITTEN_BY[self.name]]}/{self.version}"

    def files(self) -> list[str]:
        """This version's Parquet files. The folder also holds those of overwritten versions."""
        # Spark percent-encodes some of a path but not all, so only the plain ending is taken.
        endings = (uri.rpartition(f"/{self.name}/")[2] for uri in self.rows.inputFiles())
        return sorted(f"{self.location}/{ending}" for ending in endings)


class Warehouse:
    """A folder or a URL, with one table in each subfolder.

    With `own_writes`, a table that it has seen is read at that version, whatever others have
    committed since. That suits one run of the jobs, and spares it the tables' histories.
    """

    def __init__(self, spark: SparkSession, root: str, own_writes: bool = False) -> None:
        self.spark, self.root, self.own_writes = spark, root, own_writes
        self._seen: dict[str, tuple[int, dict[str, Any]]] = {}

    def location(self, name: str) -> str:
        return spark_location(f"{self.root}/{name}")

    def read(self, name: str) -> Table:
        """The latest version, pinned: later commits do not change its rows."""
        if not (table := self.find(name)):
            raise DataError(
                f"there is no {name} table yet. Run {WRITTEN_BY.get(name, 'recommend')} first."
            )
        return table

    def find(self, name: str) -> Table | None:
        return self._at(name, *state) if (state := self._state(name)) else None

    def notes(self, name: str) -> Mapping[str, Any] | None:
        """They differ after each of our commits."""
        return state[1] if (state := self._state(name)) else None

    def latest_with(self, name: str, notes: Mapping[str, Any]) -> Table | None:
        """The latest version that was written with these notes, if its files are still there."""
        if not (commit := self._commit_with(name, notes)):
            return None
        try:
            table = self._at(name, commit.version, json.loads(commit.userMetadata))
            return table if all(map(files.fingerprint, table.files())) else None
        except AnalysisException:  # the log no longer reaches back to it
            return None

    def age(self, name: str, notes: Mapping[str, Any]) -> timedelta | None:
        commit = self._commit_with(name, notes)
        return timedelta(seconds=time.time() - commit.seconds) if commit else None

    def vacuum(self, name: str, keep: timedelta, dry_run: bool) -> int:
        """Deletes the files that no version of the last `keep` needs. Returns their number."""
        table = self.location(name).replace("`", "``")
        command = f"VACUUM delta.`{table}` RETAIN {math.ceil(keep / timedelta(hours=1))} HOURS"
        if (count := self.spark.sql(f"{command} DRY RUN").count()) and not dry_run:
            self.spark.sql(command)
        return count

    def ingested_with(self, table: Table, name: str) -> Table | None:
        """An optional table from the same run of ingest. One left by an earlier run is ignored."""
        if name not in table.notes["tables"]:
            return None
        shared_lineage(table, companion := self.read(name))
        return companion

    def write(
        self,
        name: str,
        rows: DataFrame,
        notes: Mapping[str, Any],
        partition_by: Sequence[str] = (),
    ) -> None:
        """Replace a table in one commit."""
        writer = rows.write.mode("overwrite").partitionBy(*partition_by)
        writer = writer.options(overwriteSchema=True, partitionOverwriteMode="static")
        # File statistics slow a write, and are of use only for the first column, which is the id.
        writer = writer.option("delta.dataSkippingNumIndexedCols", 1)
        self._commit(name, writer, notes)

    def append(self, name: str, rows: DataFrame) -> None:
        self._commit(name, rows.write.mode("append"), {})

    def save(self, name: str, text: str) -> str:
        """A file beside the tables. Returns where it is."""
        files.write(location := f"{self.root}/{name}", text.encode())
        return location

    def _commit(self, name: str, writer: DataFrameWriter, notes: Mapping[str, Any]) -> None:
        if not self._state(name):  # which refuses a table that is not ours
            self._claim(name)
        metadata = json.dumps({"npr_spark_format": FORMAT_VERSION, **notes, "commit": uuid4().hex})
        # With deletion vectors, a table's files would hold rows that the table does not.
        options = {"userMetadata": metadata, "delta.enableDeletionVectors": "false"}
        if self.own_writes:
            self._seen.pop(name, None)
            self.spark.conf.unset(LAST_COMMIT)  # Delta makes no commit that would change nothing
        writer.format("delta").options(**options).save(self.location(name))
        if self.own_writes and (version := self.spark.conf.get(LAST_COMMIT, None)):
            self._seen[name] = int(version), json.loads(metadata)

    def _claim(self, name: str) -> None:
        """Delta would write among another's files, and `clean` would then delete them."""
        found = files.listing(self.location(name))
        if found and not any(CLAIM in path for path, *_ in found):
            raise DataError(
                f"the warehouse has a {name} folder that npr-spark did not make. "
                "Move it, or choose another warehouse."
            )
        if found is not None:
            self.save(f"{name}/{CLAIM}", "")

    def _at(self, name: str, version: int, notes: Mapping[str, Any]) -> Table:
        reader = self.spark.read.format("delta").option("versionAsOf", version)
        return Table(name, self.location(name), version, reader.load(self.location(name)), notes)

    def _state(self, name: str) -> tuple[int, dict[str, Any]] | None:
        state = self._seen.get(name) or self._latest(name)
        if state and self.own_writes:
            self._seen[name] = state
        return state

    def _commit_with(self, name: str, notes: Mapping[str, Any]) -> Row | None:
        ours = (commit for commit in self._history(name) if _is_ours(commit))
        return next((c for c in ours if notes.items() <= json.loads(c.userMetadata).items()), None)

    def _history(self, name: str) -> list[Row]:
        """The latest first. Empty if there is no table."""
        if not DeltaTable.isDeltaTable(self.spark, self.location(name)):
            return []
        history = DeltaTable.forPath(self.spark, self.location(name)).history()
        seconds = F.unix_seconds("timestamp").alias("seconds")
        return sorted(history.select("version", "userMetadata", seconds).collect(), reverse=True)

    def _latest(self, name: str) -> tuple[int, dict[str, Any]] | None:
        """The latest version and our latest notes. Others, such as OPTIMIZE, may commit too."""
        if not (commits := self._history(name)):
            return None
        if not (ours := [commit.userMetadata for commit in commits if _is_ours(commit)]):
            raise DataError(
                f"the warehouse has a {name} table that npr-spark did not write. "
                "Move it, or choose another warehouse."
            )
        notes = json.loads(ours[0])
        if notes["npr_spark_format"] > FORMAT_VERSION:
            raise DataError(f"a later release wrote the {name} table. Upgrade npr-spark.")
        return commits[0].version, notes


def spark_location(location: str) -> str:
    """On a cluster, Spark would look for a bare path on HDFS."""
    return f"file:{location}" if location.startswith("/") else location


def _is_ours(commit: Row) -> bool:
    return bool(commit.userMetadata) and commit.userMetadata.startswith(MARK)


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
