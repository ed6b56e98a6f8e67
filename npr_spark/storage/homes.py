"""Where a warehouse's tables are: in subfolders, or in a catalog schema."""

import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameReader, DataFrameWriter, SparkSession

from npr_spark.config.section import in_sparks_own_catalog
from npr_spark.errors import ConfigError, ForeignTableError, SetupError
from npr_spark.storage import files
from npr_spark.tables import TABLE_NAME

CLAIM = "_npr_spark"  # a file that says the folder is ours, before its first commit does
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


@dataclass(frozen=True)
class Subfolders:
    root: str

    def sql_name(self, name: str) -> str:
        return f"delta.`{self._location(name).replace('`', '``')}`"

    def load(self, reader: DataFrameReader, name: str) -> DataFrame:
        return reader.load(self._location(name))

    def append(self, writer: DataFrameWriter, name: str) -> None:
        writer.save(self._location(name))

    def names(self, spark: SparkSession) -> list[str]:
        """Return the names that may be tables, whoever wrote them."""
        if (found := files.children(self.root)) is None:
            commits = _spark_listing(spark, f"{self._location('*')}/_delta_log/*.json")
            found = [row.path.split("/")[-3] for row in commits.collect()] if commits else []
        return sorted({name for name in found if re.fullmatch(TABLE_NAME, name)})

    def claim(self, spark: SparkSession, name: str) -> None:
        """Take a new table's folder, unless it holds files that `clean` would later delete."""
        if self.is_claimed(name):
            return
        found = files.listing(self._location(name))
        if found or (found is None and _has_files(spark, self._location(name))):
            raise not_ours(f"{name} folder that npr-spark did not make")
        if found is not None:
            files.write(f"{self.root}/{name}/{CLAIM}", b"")

    def is_claimed(self, name: str) -> bool:
        return files.fingerprint(f"{self.root}/{name}/{CLAIM}") is not None

    def drop(self, spark: SparkSession, name: str) -> None:
        files.delete_folder(f"{self.root}/{name}")

    def replaced_files(self, name: str, rows: DataFrame) -> list[int] | None:
        """Return when each data file outside this version was written, in nanoseconds.

        None if only Spark can list the folder.
        """
        if (found := files.listing(folder := self._location(name))) is None:
            return None
        current = set(self.own_files(name, rows))
        return [
            written
            for path, _, written in found
            if folder + path not in current and not re.search("/[_.]", path)
        ]

    def own_files(self, name: str, rows: DataFrame) -> list[str]:
        """One version's Parquet files. The folder also holds those of overwritten versions."""
        # Spark percent-encodes some of a path but not all, so only the plain ending is taken.
        endings = (uri.rpartition(f"/{name}/")[2] for uri in rows.inputFiles())
        return sorted(f"{self._location(name)}/{ending}" for ending in endings)

    def namespace(self, study: str) -> Self:
        return replace(self, root=f"{self.root}/_{study}")

    def _location(self, name: str) -> str:
        return files.spark_location(f"{self.root}/{name}")


@dataclass(frozen=True)
class CatalogSchema:
    schema: str
    """`catalog.schema`, as SQL spells it."""
    prefix: str = ""

    def sql_name(self, name: str) -> str:
        return f"{self.schema}.`{self.prefix}{name}`"

    def load(self, reader: DataFrameReader, name: str) -> DataFrame:
        return reader.table(self.sql_name(name))

    def append(self, writer: DataFrameWriter, name: str) -> None:
        writer.saveAsTable(self.sql_name(name))

    def names(self, spark: SparkSession) -> list[str]:
        """Return the names that may be tables, whoever wrote them."""
        if not spark.catalog.databaseExists(self.schema):
            return []
        tables = spark.sql(f"SHOW TABLES IN {self.schema}").where("NOT isTemporary").collect()
        found = (re.fullmatch(f"{self.prefix}({TABLE_NAME})", row.tableName) for row in tables)
        return sorted(match[1] for match in found if match)

    def claim(self, spark: SparkSession, name: str) -> None:
        if not spark.catalog.databaseExists(self.schema):
            spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.schema}")
        elif spark.catalog.tableExists(self.sql_name(name)):
            raise not_ours(f"{name} table that npr-spark did not write")
        if in_sparks_own_catalog(self.schema):
            # Delta would take over, and replace, a table that lies there unregistered.
            root = unquote(spark.catalog.getDatabase(self.schema).locationUri)
            found = files.listing(folder := f"{root}/{self.prefix}{name}")
            if found or (found is None and _has_files(spark, folder)):
                raise SetupError(
                    f"the catalog has forgotten the table in {folder}. Move it. A catalog with "
                    "no metastore ends with its session: use a folder as the warehouse."
                )

    def is_claimed(self, name: str) -> bool:
        return False

    def drop(self, spark: SparkSession, name: str) -> None:
        spark.sql(f"DROP TABLE {self.sql_name(name)}")

    def replaced_files(self, name: str, rows: DataFrame) -> None:
        """Return None, since only Spark may list a managed table's files."""

    def namespace(self, study: str) -> Self:
        return replace(self, prefix=f"_{study}_")


Home = Subfolders | CatalogSchema


def history(spark: SparkSession, home: Home, name: str) -> DataFrame | None:
    """In SQL, which needs neither Delta's Python package nor its plugin for Spark Connect."""
    try:
        return spark.sql(f"DESCRIBE HISTORY {home.sql_name(name)}")
    except AnalysisException as error:
        condition = str(error.getCondition())
        if "`HISTORY` cannot be found" in str(error):  # Spark alone takes it for a table's name
            raise SetupError(
                "this Spark session lacks Delta Lake. Start it with Delta's jars, "
                "`spark.sql.extensions` and `spark.sql.catalog.spark_catalog`: see docs/running.md."
            ) from None
        if isinstance(home, CatalogSchema) and condition in NO_CATALOG:
            raise ConfigError(
                f"warehouse: Spark has no catalog {home.schema.partition('.')[0]}. Its own is "
                f"spark_catalog. For a folder, write ./{home.schema}"
            ) from None
        if not condition.startswith(NO_DELTA_TABLE):
            raise
        return None


def _has_files(spark: SparkSession, folder: str) -> bool:
    found = _spark_listing(spark, folder, recursiveFileLookup=True)
    return found is not None and not found.isEmpty()


def _spark_listing(spark: SparkSession, location: str, **options: bool) -> DataFrame | None:
    """Return each file's `path`, or None if there is no such location.

    Spark has drivers and credentials for stores that pyarrow cannot list.
    """
    try:
        found = spark.read.format("binaryFile").options(**options).load(location)
        return found.select("path").localCheckpoint()
    except (PySparkException, Py4JJavaError) as error:
        if isinstance(error, AnalysisException) and error.getCondition() == "PATH_NOT_FOUND":
            return None
        cause = " ".join(str(error).splitlines()[:2])[:300]
        raise SetupError(f"cannot list {location}, so it may not be empty: {cause}") from error


def not_ours(what: str) -> ForeignTableError:
    return ForeignTableError(f"the warehouse has a {what}. Move it, or choose another warehouse.")
