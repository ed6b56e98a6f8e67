"""Opening a source, and reading it into typed rows under our names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType, StructType

from npr_spark.config.sources import Likes, Pictures, Source
from npr_spark.errors import DataError
from npr_spark.ingest import text_files
from npr_spark.ingest.feedback import require_explained
from npr_spark.ingest.headers import normalized
from npr_spark.ingest.npy_files import with_vectors
from npr_spark.ingest.parsing import parse, value_columns
from npr_spark.ingest.schemas import Schema
from npr_spark.ingest.selection import apply_where, column_named, select_columns
from npr_spark.ingest.special_formats import read_image_folder, yfcc_photos
from npr_spark.ingest.validation import validate
from npr_spark.limits import CSV_COLUMNS, FIELD_CHARACTERS
from npr_spark.storage.files import spark_location, without_patterns

ADVICE = {
    "exceeds the maximum number of characters": (
        f"a field or a line is too long. A field may have {FIELD_CHARACTERS:,} characters. Look "
        "for a quote that is not closed, save a large JSON array as JSON Lines, and for old Mac "
        'line ends set `options: {lineSep: "\\r"}`.'
    ),
    "may have exceeded limit of": f"a row has over {CSV_COLUMNS:,} fields.",
    "CSV header does not conform": "its files differ in their columns, or in their order.",
    # Spark's own message would quote the record.
    "MALFORMED_RECORD_IN_PARSING": "a record is malformed, such as JSON that is cut short.",
}
TEXT_IN_SQL = " A CSV column is text: compare it with 4.0, not 4, or use try_cast."
TYPED_FOLDERS = "spark.sql.sources.partitionColumnTypeInference.enabled"
SMALL_FILE_BYTES = 8_000_000
ABSOLUTE_PATH = r"^(/|[A-Za-z][A-Za-z0-9+.-]+:/)"

Frames = Mapping[str, DataFrame]
"""DataFrames by name. A source whose `table` is among them is that DataFrame."""


def read_source(
    spark: SparkSession,
    source: Source,
    schema: Schema,
    frames: Frames | None = None,
    *,
    may_be_empty: bool = False,
) -> DataFrame:
    """Return the rows of a source that may have no unusable row and no bad value."""
    with explain_errors(source):
        parsed = parse_source(spark, source, schema, frames or {})
        if is_small(source):
            parsed = parsed.localCheckpoint(eager=False)  # so that it is parsed only once
        if may_be_empty and parsed.isEmpty():
            return parsed.select(*value_columns(parsed))
        return validate(parsed, source, schema.key).rows


def parse_source(spark: SparkSession, source: Source, schema: Schema, frames: Frames) -> DataFrame:
    """Return the rows that pass the source's `where`, as `parse` gives them."""
    raw = frames[str(source.table)] if source.table in frames else _open(spark, source, schema)
    kind, file = source.known_format(), F.lit(None).cast("string")
    is_several = kind in ("csv", "tsv", "json", "parquet") and _is_several(source)
    if is_several:
        _require_exact_folder_names(raw, source)
    if isinstance(source, Pictures) and source.vectors:
        raw = with_vectors(raw, source.vectors, str(source))
    elif is_several:
        file = text_files.file_column(raw)["file_name"]
    raw = apply_where(raw, source)
    if isinstance(source, Likes):
        require_explained(raw, source, schema.columns)
    names_encoding = not {"encoding", "charset"}.isdisjoint(source.reader_options())
    assumes_utf8 = kind in ("csv", "tsv") and not names_encoding
    rows = parse(select_columns(raw, source, schema, file), schema, source, assumes_utf8)
    if "image" not in rows.columns or not source.path:
        return rows
    image = F.col("image")
    beside_source = F.concat(F.lit(f"{source.path.rpartition('/')[0]}/"), image)
    return rows.withColumn(
        "image", F.when(image.rlike(ABSOLUTE_PATH), image).otherwise(beside_source)
    )


def is_small(source: Source) -> bool:
    """Return whether a source is small local files."""
    files = source.local_files()
    if files is None or (isinstance(source, Pictures) and source.vectors):
        return False
    are_plain = all(file.is_file() for file in files)
    return are_plain and sum(file.stat().st_size for file in files) < SMALL_FILE_BYTES


@contextmanager
def explain_errors(source: Source) -> Iterator[None]:
    """Turn Spark's stack trace about a source into a DataError of one line."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        trace = str(error)
        causes = re.findall(r"^Caused by: [\w.$]+: (.*)", trace, re.MULTILINE)
        named = [cause for cause in causes if cause.startswith("[")] or causes
        cause = (named[-1] if named else " ".join(trace.splitlines()[:2]))[:400]
        cause = next((advice for sign, advice in ADVICE.items() if sign in trace), cause)
        if file := re.search(r"^CSV file: \S*/(\S+)", trace, re.MULTILINE):
            cause += f" See {file[1]}."
        if "CAST_INVALID_INPUT" in cause:
            cause = cause.partition(" Correct the value")[0] + TEXT_IN_SQL
        raise DataError(f"cannot read {source}: {cause}") from error


def _open(spark: SparkSession, source: Source, schema: Schema) -> DataFrame:
    reader = spark.read.options(**source.options)
    if source.table:
        return reader.table(source.table)
    kind, paths = source.known_format(), [str(source.path)]
    if kind == "images":
        return spark.createDataFrame(read_image_folder(source))
    if (files := source.local_files()) is not None:
        paths = [spark_location(str(file)) for file in files]
        if kind != "delta":  # the other readers take brackets in a name for a pattern
            paths = list(map(without_patterns, paths))
    if kind == "json":
        return text_files.read_json(spark, paths, source)
    if kind in text_files.FORMATS:
        rows = text_files.read_csv(spark, paths, source, source.header_names(schema.required))
        return yfcc_photos(rows, source) if kind == "yfcc100m" else rows
    if kind == "parquet" and _is_several(source) and "mergeschema" not in source.reader_options():
        return _parquet_with_every_column(reader, paths)
    return reader.format(str(kind)).load(paths[0] if len(paths) == 1 else paths)


def _parquet_with_every_column(reader: DataFrameReader, paths: list[str]) -> DataFrame:
    """Read Parquet files with the columns of them all. By default Spark takes one file's."""
    try:
        rows = reader.parquet(*paths, mergeSchema=True)
        return rows.select(
            *map(column_named, rows.columns)
        )  # Connect raises only when asked for these
    except (PySparkException, Py4JJavaError) as error:
        if "CANNOT_MERGE" not in str(error):
            raise
    # A column's type differs between files. That matters only if it is read, so take the first.
    rows = reader.parquet(*paths, mergeSchema=False)
    fields = {field.name.lower(): field for field in rows.schema}
    for file in sorted(rows.inputFiles()):
        for field in reader.parquet(without_patterns(unquote(file))).schema:
            fields.setdefault(field.name.lower(), field)
    return reader.schema(StructType(list(fields.values()))).parquet(*paths)


def _require_exact_folder_names(rows: DataFrame, source: Source) -> None:
    """Refuse a folder such as `user_id=007` if this session would read it as the number 7."""
    if str(rows.sparkSession.conf.get(TYPED_FOLDERS)).lower() == "false":
        return
    numeric = (field.name for field in rows.schema if isinstance(field.dataType, NumericType))
    numbers = {name for name in numeric if _is_an_id(name, source)}
    for file in rows.inputFiles() if numbers else ():
        for name, value in re.findall(r"/([^/=]+)=([^/]+)(?=/)", file):
            if name in numbers and not re.fullmatch(r"0|-?[1-9]\d*|__HIVE.*", value):
                raise DataError(
                    f"this session would read the folder {name}={value} of {source} as a number. "
                    f"Set {TYPED_FOLDERS} to false."
                )


def _is_an_id(column: str, source: Source) -> bool:
    mapped = (source.names_of(name) for name in source.columns if name.endswith("_id"))
    return normalized(column).endswith("id") or [column] in mapped


def _is_several(source: Source) -> bool:
    files = source.local_files()
    return files is None or len(files) > 1 or files[0].is_dir()
