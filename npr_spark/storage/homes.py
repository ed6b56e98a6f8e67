"""Where a warehouse's tables are: in subfolders, or in a catalog schema."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, DataFrameReader, DataFrameWriter, SparkSession

from npr_spark.config.section import in_sparks_own_catalog
from npr_spark.errors import ForeignTableError, SetupError
from npr_spark.storage import files
from npr_spark.tables import TABLE_NAME

CLAIM = "_npr_spark"  # a file that says the folder is ours, before its first commit does

Session = Callable[[], SparkSession]
"""Returns the Spark session, and starts it if this is its first use."""


@dataclass(frozen=True)
class Subfolders:
    """A folder or a URL, with one table in each subfolder."""

    root: str

    def sql_name(self, name: str) -> str:
        """Return a table's name in Spark SQL."""
        return f"delta.`{self.location(name).replace('`', '``')}`"

    def load(self, reader: DataFrameReader, name: str) -> DataFrame:
        """Open a table with a reader."""
        return reader.load(self.location(name))

    def append(self, writer: DataFrameWriter, name: str) -> None:
        """Add rows to a table with a writer."""
        writer.save(self.location(name))

    def names(self, session: Session) -> list[str]:
        """Return the names that may be tables, whoever wrote them."""
        if (found := files.children(self.root)) is None:
            commits = _spark_listing(session(), f"{self.location('*')}/_delta_log/*.json")
            found = [row.path.split("/")[-3] for row in commits.collect()] if commits else []
        return sorted({name for name in found if re.fullmatch(TABLE_NAME, name)})

    def claim(self, session: Session, name: str) -> None:
        """Take a new table's folder, unless it holds files that `clean` would later delete."""
        if self.is_claimed(name):
            return
        found = files.listing(self.location(name))
        if found or (found is None and _has_files(session(), self.location(name))):
            raise not_ours(f"{name} folder that npr-spark did not make")
        if found is not None:
            files.write(f"{self.root}/{name}/{CLAIM}", b"")

    def is_claimed(self, name: str) -> bool:
        """Return whether we made a table's folder."""
        return files.fingerprint(f"{self.root}/{name}/{CLAIM}") is not None

    def drop(self, session: Session, name: str) -> None:
        """Delete a table with its files."""
        files.delete_folder(f"{self.root}/{name}")

    def namespace(self, study: str) -> Self:
        """Return the home of a study's tables."""
        return replace(self, root=f"{self.root}/_{study}")

    def location(self, name: str) -> str:
        """Return a table's folder, as Spark takes it."""
        return files.spark_location(f"{self.root}/{name}")


@dataclass(frozen=True)
class CatalogSchema:
    """A schema of managed tables. Its methods do what those of `Subfolders` do."""

    schema: str
    """`catalog.schema`, as SQL spells it."""
    prefix: str = ""

    def sql_name(self, name: str) -> str:
        return f"{self.schema}.`{self.prefix}{name}`"

    def load(self, reader: DataFrameReader, name: str) -> DataFrame:
        return reader.table(self.sql_name(name))

    def append(self, writer: DataFrameWriter, name: str) -> None:
        writer.saveAsTable(self.sql_name(name))

    def names(self, session: Session) -> list[str]:
        """Return the names that may be tables, whoever wrote them."""
        spark = session()
        if not spark.catalog.databaseExists(self.schema):
            return []
        tables = spark.sql(f"SHOW TABLES IN {self.schema}").where("NOT isTemporary").collect()
        found = (re.fullmatch(f"{self.prefix}({TABLE_NAME})", row.tableName) for row in tables)
        return sorted(match[1] for match in found if match)

    def claim(self, session: Session, name: str) -> None:
        """Create the schema if need be, and refuse a name that another table has or had."""
        spark = session()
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

    def drop(self, session: Session, name: str) -> None:
        session().sql(f"DROP TABLE {self.sql_name(name)}")

    def namespace(self, study: str) -> Self:
        return replace(self, prefix=f"_{study}_")


Home = Subfolders | CatalogSchema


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
    """Return the error for a table or a folder that someone else made."""
    return ForeignTableError(f"the warehouse has a {what}. Move it, or choose another warehouse.")
