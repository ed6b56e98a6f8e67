"""Plain Parquet copies of tables whose own files only Spark may open."""

from collections.abc import Sequence
from uuid import uuid4

from pyspark.sql import DataFrame

from npr_spark.errors import SetupError
from npr_spark.storage import files
from npr_spark.storage.parquet_files import row_count

FOLDER = "_staged"
ADVICE = "Set `files` to a folder or URL that they all share, such as a volume or a bucket."


def staged_files(folder: str, key: str) -> list[str] | None:
    """Return the files of a whole copy of the version that `key` names, or None."""
    listed = files.content(f"{folder}/{key}.txt")
    return None if listed is None else [f"{folder}/{x}" for x in listed.decode().splitlines()]


def is_outdated(folder: str, key: str) -> bool:
    """Return whether `folder` holds a copy of another version than the one that `key` names."""
    return bool(files.children(folder)) and staged_files(folder, key) is None


def stage(rows: DataFrame, partition_by: Sequence[str], folder: str, key: str) -> list[str]:
    """Replace the last copy with one of these rows, and return its files. Executors write it."""
    files.delete_folder(folder)
    rows.write.partitionBy(*partition_by).parquet(
        files.spark_location(copy := f"{folder}/{uuid4().hex}")
    )
    found = [copy + path for path, *_ in files.listing(copy) or () if path.endswith(".parquet")]
    if row_count(found) != rows.count():
        raise SetupError(f"this process cannot see what the executors wrote to {copy}. {ADVICE}")
    names = "\n".join(file.removeprefix(f"{folder}/") for file in found)
    files.write(f"{folder}/{key}.txt", names.encode())
    return found
