"""The Delta tables that the jobs share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from delta import DeltaTable
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

from npr_spark.errors import DataError
from npr_spark.storage import files
from npr_spark.tables import WRITTEN_BY

FORMAT_VERSION = 3
LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession"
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

    With `own_writes`, a table that it has written is read at that version, whatever others have
    committed since. That suits one run of the jobs, and spares it the tables' histories.
    """

    def __init__(self, spark: SparkSession, root: str, own_writes: bool = False) -> None:
        self.spark, self.root, self.own_writes = spark, root, own_writes
        self._written: dict[str, tuple[int, dict[str, Any]]] = {}

    def location(self, name: str) -> str:
        # On a cluster, Spark would look for a bare path on HDFS.
        return f"{'file:' if self.root.startswith('/') else ''}{self.root}/{name}"

    def read(self, name: str) -> Table:
        """The latest version, pinned: later commits do not change its rows."""
        if not (table := self.find(name)):
            raise DataError(f"there is no {name} table yet. Run {WRITTEN_BY[name]} first.")
        return table

    def find(self, name: str) -> Table | None:
        if not (state := self._written.get(name) or self._latest(name)):
            return None
        version, notes = state
        reader = self.spark.read.format("delta").option("versionAsOf", version)
        return Table(name, self.location(name), version, reader.load(self.location(name)), notes)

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
        self._latest(name)  # refuses a table that is not ours
        metadata = json.dumps({"npr_spark_format": FORMAT_VERSION, **notes})
        # With deletion vectors, a table's files would hold rows that the table does not.
        options = {"userMetadata": metadata, "delta.enableDeletionVectors": "false"}
        if self.own_writes:
            self._written.pop(name, None)
            self.spark.conf.unset(LAST_COMMIT)  # Delta makes no commit that would change nothing
        writer.format("delta").options(**options).save(self.location(name))
        if self.own_writes and (version := self.spark.conf.get(LAST_COMMIT, None)):
            self._written[name] = int(version), json.loads(metadata)

    def _latest(self, name: str) -> tuple[int, dict[str, Any]] | None:
        """The latest version and our latest notes. Others, such as OPTIMIZE, may commit too."""
        path = self.location(name)
        if not DeltaTable.isDeltaTable(self.spark, path):
            return None
        history = DeltaTable.forPath(self.spark, path).history()
        commits = sorted(history.select("version", "userMetadata").collect(), reverse=True)
        ours = [text for _, text in commits if text and text.startswith(MARK)]
        if not ours:
            raise DataError(
                f"the warehouse has a {name} table that npr-spark did not write. "
                "Move it, or choose another warehouse."
            )
        notes = json.loads(ours[0])
        if notes["npr_spark_format"] > FORMAT_VERSION:
            raise DataError(f"a later release wrote the {name} table. Upgrade npr-spark.")
        return commits[0].version, notes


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
