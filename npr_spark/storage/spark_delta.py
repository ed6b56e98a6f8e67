"""Delta tables through Spark SQL, which needs no Python package or Connect plugin of Delta's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from npr_spark.errors import ConfigError, SetupError
from npr_spark.storage.delta import DeltaLog, Rows, Table, Where
from npr_spark.storage.homes import CatalogSchema, Home
from npr_spark.storage.metadata import Commit, TableMetadata, TableState

CHECKPOINT_INTERVAL = "delta.checkpointInterval"
NO_CATALOG = ("NO_SUCH_CATALOG_EXCEPTION", "REQUIRES_SINGLE_PART_NAMESPACE")
NO_DELTA_TABLE = (
    "DELTA_MISSING_DELTA_TABLE",
    "DELTA_TABLE_ONLY_OPERATION",
    "DELTA_ONLY_OPERATION",
    "DELTA_PATH_DOES_NOT_EXIST",
    "DELTA_TABLE_NOT_FOUND",
    "EXPECT_TABLE_NOT_VIEW",
    "PATH_NOT_FOUND",
    "SCHEMA_NOT_FOUND",
    "TABLE_OR_VIEW_NOT_FOUND",
)

MOST_LITERALS = 500  # each is a call into the JVM


@dataclass(frozen=True)
class SparkTable(Table):
    """A version that Spark's Delta reader has opened."""

    frame: DataFrame

    @cached_property
    def schema(self) -> pa.Schema:
        return self.frame.limit(0).toArrow().schema

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    @property
    def rows(self) -> DataFrame:
        return self.frame

    def count(self) -> int:
        return self.frame.count()

    def to_arrow(
        self,
        columns: Sequence[str] | None = None,
        where: Where | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        rows = self.frame
        for column, values in (where or {}).items():
            text, texts = F.col(column).cast("string"), list(map(str, values))
            if len(texts) <= MOST_LITERALS:
                rows = rows.where(text.isin(texts))
            else:
                wanted = rows.sparkSession.createDataFrame(pa.table({"_wanted": texts}))
                rows = rows.join(F.broadcast(wanted), text == wanted["_wanted"], "semi")
        rows = rows.select(*(columns or self.columns))
        return (rows if limit is None else rows.limit(limit)).toArrow()

    def file_paths(self) -> list[str]:
        # Spark percent-encodes some of a path but not all, so only the plain ending is taken.
        return sorted(uri.rpartition(f"/{self.name}/")[2] for uri in self.frame.inputFiles())


@dataclass(frozen=True)
class SparkDeltaLog(DeltaLog):
    """Any table that Spark can reach."""

    spark: SparkSession
    home: Home
    name: str

    def commits(self) -> list[Commit]:
        if (history := self._history()) is None:
            return []
        micros = F.unix_micros("timestamp")  # a collected timestamp would be in the local time zone
        rows = history.select("version", micros, "operation", "userMetadata").collect()
        return [
            Commit(
                version,
                datetime.fromtimestamp(time / 1e6, UTC),
                operation,
                TableMetadata.from_json(metadata, self.name),
            )
            for version, time, operation, metadata in sorted(rows, reverse=True)
        ]

    def table(self, state: TableState) -> SparkTable:
        reader = self.spark.read.format("delta").option("versionAsOf", state.version)
        return SparkTable(self.name, state, self.home.load(reader, self.name))

    def earlier_table(self, state: TableState) -> Table | None:
        try:
            table = self.table(state)
            return replace(table, frame=table.frame.localCheckpoint())  # which reads every file
        except (PySparkException, Py4JJavaError) as error:
            if isinstance(error, AnalysisException) or "FILE_NOT_EXIST" in str(error):
                return None
            raise

    def partition_columns(self) -> list[str]:
        return self._detail().partitionColumns

    def properties(self) -> dict[str, str]:
        return self._detail().properties

    def set_properties(self, properties: Mapping[str, str]) -> None:
        pairs = ", ".join(f"'{key}' = {_sql_text(value)}" for key, value in properties.items())
        self.spark.sql(f"ALTER TABLE {self._sql_name} SET TBLPROPERTIES ({pairs})")

    def replace(
        self, rows: Rows, metadata: str, properties: Mapping[str, str], partition_by: Sequence[str]
    ) -> None:
        kept = {}  # REPLACE would drop what the user has set on the table
        if self._history() is not None:
            detail = self._detail()
            kept = detail.properties
            if detail.description:
                kept["comment"] = detail.description
        frame = self._frame(rows)
        writer = frame.writeTo(self._sql_name).using("delta")
        if partition_by:
            writer = writer.partitionedBy(*(frame[column] for column in partition_by))
        for key, value in {**kept, **properties}.items():
            writer = writer.tableProperty(key, value)
        writer.options(userMetadata=metadata, partitionOverwriteMode="static").createOrReplace()

    def append(self, rows: Rows, metadata: str) -> None:
        writer = self._frame(rows).write.format("delta").mode("append")
        self.home.append(writer.option("userMetadata", metadata), self.name)

    def vacuum(self, dry_run: bool) -> int:
        count = self.spark.sql(f"VACUUM {self._sql_name} DRY RUN").count()
        if count and not dry_run:
            self.spark.sql(f"VACUUM {self._sql_name}")
        return count

    def checkpoint(self) -> None:
        self.set_properties({CHECKPOINT_INTERVAL: "1"})  # so that this commit makes one
        self.spark.sql(
            f"ALTER TABLE {self._sql_name} UNSET TBLPROPERTIES ('{CHECKPOINT_INTERVAL}')"
        )

    @property
    def _sql_name(self) -> str:
        return self.home.sql_name(self.name)

    def _frame(self, rows: Rows) -> DataFrame:
        if isinstance(rows, DataFrame):
            return rows
        # Spark Connect takes no schema from an empty table.
        return self.spark.createDataFrame(rows, from_arrow_schema(rows.schema))

    def _detail(self) -> Row:
        return self.spark.sql(f"DESCRIBE DETAIL {self._sql_name}").collect()[0]

    def _history(self) -> DataFrame | None:
        try:
            return self.spark.sql(f"DESCRIBE HISTORY {self._sql_name}")
        except AnalysisException as error:
            condition = str(error.getCondition())
            if "`HISTORY` cannot be found" in str(error):  # Spark alone takes it for a table's name
                raise SetupError(
                    "this Spark session lacks Delta Lake. Start it with Delta's jars, "
                    "`spark.sql.extensions` and `spark.sql.catalog.spark_catalog`: see "
                    "docs/running.md."
                ) from None
            if isinstance(self.home, CatalogSchema) and condition in NO_CATALOG:
                raise ConfigError(
                    f"warehouse: Spark has no catalog {self.home.schema.partition('.')[0]}. Its "
                    f"own is spark_catalog. For a folder, write ./{self.home.schema}"
                ) from None
            if not condition.startswith(NO_DELTA_TABLE):
                raise
            return None


def _sql_text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
