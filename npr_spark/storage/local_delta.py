"""Delta tables in a local folder, through delta-rs. Spark only reads and writes their Parquet.

A commit then takes milliseconds, where Delta's own library needs a JVM and Spark jobs.
"""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction, create_table_with_add_actions
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from npr_spark.errors import DataError
from npr_spark.storage.delta import DeltaLog, Rows, Table, Where
from npr_spark.storage.files import spark_location, without_patterns
from npr_spark.storage.homes import Session
from npr_spark.storage.metadata import Commit, TableMetadata, TableState
from npr_spark.storage.spark_delta import SparkTable

# Later versions bring features, such as deletion vectors, with which files are not just the rows.
PLAIN_PROTOCOL = (1, 2)
SCRATCH = "_writing"
PARQUET = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})


@dataclass(frozen=True)
class LocalTable(Table):
    """A version as its list of Parquet files."""

    session: Session
    folder: Path
    delta: DeltaTable

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(self.delta.schema().to_arrow())

    @cached_property
    def rows(self) -> DataFrame:
        spark, schema = (
            self.session(),
            _in_spark(self.delta.schema()),
        )
        if not (files := self.files()):
            return spark.range(0).select(
                *(F.lit(None).cast(x.dataType).alias(x.name) for x in schema)
            )
        reader = spark.read.schema(schema).option("basePath", spark_location(str(self.folder)))
        paths = (spark_location(without_patterns(file)) for file in files)
        return reader.parquet(*paths).select(*schema.names)

    def count(self) -> int:
        try:
            return self._dataset().count_rows()
        except pa.ArrowInvalid:
            return self.rows.count()

    def to_arrow(
        self,
        columns: Sequence[str] | None = None,
        where: Where | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        wanted = ds.scalar(True)
        for column, values in (where or {}).items():
            texts = pa.array(map(str, values), pa.string())
            wanted &= ds.field(column).cast(pa.string()).isin(texts)
        try:
            scanner = self._dataset().scanner(list(columns or self.columns), wanted)
            return scanner.to_table() if limit is None else scanner.head(limit)
        except pa.ArrowInvalid:  # another writer's files may name types that this pyarrow lacks
            return SparkTable(self.name, self.state, self.rows).to_arrow(columns, where, limit)

    def file_paths(self) -> list[str]:
        return sorted(map(unquote, _paths(self.delta)))

    def files(self) -> list[str]:
        """Return this version's Parquet files."""
        return [str(self.folder / path) for path in self.file_paths()]

    def _dataset(self) -> ds.Dataset:
        return ds.dataset(
            self.files(),
            self.schema,
            PARQUET,
            partitioning="hive",
            partition_base_dir=str(self.folder),
        )


@dataclass(frozen=True)
class LocalDeltaLog(DeltaLog):
    """A table that is plain Parquet files, or that does not exist yet."""

    session: Session
    folder: Path

    def is_plain(self) -> bool:
        """Return whether this engine can serve the table. Spark takes any other."""
        if not self._exists():
            return True
        try:
            delta = self._open()
        except DeltaError:
            return False
        is_clone = any(re.match(r"/|\w+:", path) for path in _paths(delta))
        return tuple(delta.protocol())[:2] <= PLAIN_PROTOCOL and not is_clone

    def commits(self) -> list[Commit]:
        return [
            Commit(
                entry["version"],
                datetime.fromtimestamp(entry.get("timestamp", 0) / 1000, UTC),
                entry.get("operation", ""),
                TableMetadata.from_json(entry.get("userMetadata"), self.folder.name),
            )
            for entry in (self._open().history() if self._exists() else [])
        ]

    def table(self, state: TableState) -> LocalTable:
        delta = self._open(state.version)
        return LocalTable(self.folder.name, state, self.session, self.folder, delta)

    def earlier_table(self, state: TableState) -> Table | None:
        try:
            table = self.table(state)
        except DeltaError:
            return None
        return table if all(Path(file).exists() for file in table.files()) else None

    def partition_columns(self) -> list[str]:
        return self._open().metadata().partition_columns

    def properties(self) -> dict[str, str]:
        return self._open().metadata().configuration

    def set_properties(self, properties: Mapping[str, str]) -> None:
        self._open_to_commit().alter.set_table_properties(
            dict(properties), raise_if_not_exists=False
        )

    def replace(
        self, rows: Rows, metadata: str, properties: Mapping[str, str], partition_by: Sequence[str]
    ) -> None:
        # delta-rs takes our properties only in a commit of their own. It comes first where it
        # can, so that the version before the latest has the rows that were replaced.
        added, partitions = self._write_files(rows, partition_by), list(partition_by)
        commit = CommitProperties({"userMetadata": metadata})
        earlier = self._open().metadata() if self._exists() else None
        if earlier and earlier.partition_columns == partitions:
            self.set_properties(properties)
            self._open_to_commit().create_write_transaction(
                [*added], "overwrite", _schema_of(rows), partitions, commit_properties=commit
            )
            return
        create_table_with_add_actions(
            str(self.folder),
            _schema_of(rows),
            added,
            "overwrite",
            partitions,
            description=earlier.description if earlier else None,
            commit_properties=commit,
        )
        self.set_properties({**(earlier.configuration if earlier else {}), **properties})

    def append(self, rows: Rows, metadata: str) -> None:
        delta, commit = self._open_to_commit(), CommitProperties({"userMetadata": metadata})
        if _column_types(_schema_of(rows)) != _column_types(delta.schema()):
            raise DataError(f"the {self.folder.name} table has other columns than ours. Move it.")
        added = self._write_files(rows, ())
        delta.create_write_transaction([*added], "append", delta.schema(), commit_properties=commit)

    def vacuum(self, dry_run: bool) -> int:
        if not dry_run:
            shutil.rmtree(self.folder / SCRATCH, ignore_errors=True)
        return len(self._open_to_commit().vacuum(dry_run=dry_run, full=True))

    def checkpoint(self) -> None:
        self._open_to_commit().create_checkpoint()

    def _exists(self) -> bool:
        return any((self.folder / "_delta_log").glob("[0-9]*"))

    def _open(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.folder, version)

    def _write_files(self, rows: Rows, partition_by: Sequence[str]) -> list[AddAction]:
        """Put the rows in new files of the table's folder, which no version names yet."""
        with self._scratch() as scratch:
            if isinstance(rows, DataFrame):
                rows.write.partitionBy(*partition_by).parquet(spark_location(str(scratch)))
            else:
                pq.write_to_dataset(rows, scratch, list(partition_by) or None)
            files = sorted(scratch.rglob("[!._]*.parquet"))
            return [self._adopt(file, file.relative_to(scratch).as_posix()) for file in files]

    def _adopt(self, file: Path, path: str) -> AddAction:
        """Move a file to a path in the table's folder, and describe it for the log."""
        (target := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        info = file.rename(target).stat()
        partition = dict(re.findall(r"([^/=]+)=([^/]*)/", path))
        stats = json.dumps({"numRecords": pq.read_metadata(target).num_rows})
        return AddAction(path, info.st_size, partition, info.st_mtime_ns // 10**6, True, stats)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            yield (scratch := self.folder / SCRATCH / uuid4().hex)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _open_to_commit(self) -> DeltaTable:
        # Hadoop would refuse a new checkpoint's pointer by the checksum of one that Spark wrote.
        (self.folder / "_delta_log" / "._last_checkpoint.crc").unlink(missing_ok=True)
        return self._open()


def _paths(delta: DeltaTable) -> list[str]:
    return list(delta.get_add_actions()["path"].to_pylist())


def _in_spark(schema: Schema) -> StructType:
    return StructType.fromJson(json.loads(schema.to_json()))


def _column_types(schema: Schema) -> dict[str, str]:
    return {field.name: field.dataType.simpleString() for field in _in_spark(schema)}


def _schema_of(rows: Rows) -> Schema:
    if isinstance(rows, DataFrame):
        return Schema.from_json(rows.schema.toNullable().json())
    return Schema.from_arrow(rows.schema)
