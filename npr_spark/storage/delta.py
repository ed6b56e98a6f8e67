"""A table's version and its Delta log, whichever engine reads them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame

from npr_spark.errors import DataError
from npr_spark.job_specs import WRITTEN_BY
from npr_spark.storage.metadata import Commit, TableMetadata, TableState

Rows: TypeAlias = DataFrame | pa.Table
Where = Mapping[str, Collection[object]]


@dataclass(frozen=True)
class Table(ABC):
    """One version of a table. Later commits do not change its rows."""

    name: str
    state: TableState

    @property
    def version(self) -> int:
        return self.state.version

    @property
    def metadata(self) -> TableMetadata:
        return self.state.metadata

    @property
    def lineage(self) -> dict[str, str]:
        """The key of each job behind the table, its own among them."""
        return {job_of(self.name): self.metadata.key} | self.metadata.lineage

    @property
    def key(self) -> str:
        """It changes whenever the rows may have, even if the table is deleted and made again."""
        return f"{self.lineage[job_of(self.name)]}/{self.state.data_version}"

    @property
    def columns(self) -> list[str]:
        return self.schema.names

    @property
    @abstractmethod
    def schema(self) -> pa.Schema:
        """The columns and their types."""

    @property
    @abstractmethod
    def rows(self) -> DataFrame:
        """The rows in Spark, which starts here if it has not yet."""

    @abstractmethod
    def count(self) -> int:
        """Return the number of rows."""

    @abstractmethod
    def to_arrow(
        self,
        columns: Sequence[str] | None = None,
        where: Where | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """Return some rows in this process's memory.

        `where` has the wanted values of some columns, which are compared as text.
        """

    @abstractmethod
    def file_paths(self) -> list[str]:
        """Return this version's Parquet files, as paths inside the table's folder."""


class DeltaLog(ABC):
    """The log of one Delta table, which may not exist yet."""

    @abstractmethod
    def commits(self) -> list[Commit]:
        """Return the commits that Delta still keeps, the latest first."""

    @abstractmethod
    def table(self, state: TableState) -> Table:
        """Return one version."""

    @abstractmethod
    def earlier_table(self, state: TableState) -> Table | None:
        """Return a replaced version, or None if the log or the files no longer reach it."""

    @abstractmethod
    def partition_columns(self) -> list[str]:
        """Return the columns that the table is partitioned by."""

    @abstractmethod
    def properties(self) -> dict[str, str]:
        """Return the table's properties."""

    @abstractmethod
    def set_properties(self, properties: Mapping[str, str]) -> None:
        """Set some properties, in a commit that changes no rows."""

    @abstractmethod
    def replace(
        self, rows: Rows, metadata: str, properties: Mapping[str, str], partition_by: Sequence[str]
    ) -> None:
        """Create the table, or replace its rows and schema in one commit. Other properties stay."""

    @abstractmethod
    def append(self, rows: Rows, metadata: str) -> None:
        """Add rows in one commit."""

    @abstractmethod
    def vacuum(self, dry_run: bool) -> int:
        """Delete the files that are past the table's retention. Return their number."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Write a checkpoint, after which earlier log files are not needed."""


def job_of(table: str) -> str:
    """Return the job that writes a table. `recommend` writes those of other names."""
    return WRITTEN_BY.get(table, "recommend")


def shared_lineage(*tables: Table) -> dict[str, str]:
    """Return the keys of the jobs behind these tables, or raise if they are from different runs."""
    lineage: dict[str, str] = {}
    origin: dict[str, str] = {}
    for table in tables:
        for job, key in table.lineage.items():
            if lineage.setdefault(job, key) != key:
                raise DataError(
                    f"the {table.name} and {origin[job]} tables come from different runs of {job}. "
                    f"Run {job_of(table.name)} again."
                )
            origin.setdefault(job, table.name)
    return lineage
