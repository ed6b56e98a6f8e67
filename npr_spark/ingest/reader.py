"""From a source to its usable rows, typed and under our names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession
from pyspark.sql.types import NumericType, StructType

from npr_spark.config.sources import Likes, Pictures, Source
from npr_spark.errors import DataError
from npr_spark.image_cache.extraction import with_absolute_paths
from npr_spark.ingest import text_files
from npr_spark.ingest.conditions import is_wanted
from npr_spark.ingest.feedback import require_explained
from npr_spark.ingest.image_folders import image_rows
from npr_spark.ingest.npy_files import with_vectors
from npr_spark.ingest.parsing import BAD_VALUES, FAULT, Layout, parse
from npr_spark.ingest.screening import screened
from npr_spark.ingest.selection import named, plain, required_names, selected
from npr_spark.ingest.yfcc import yfcc_photos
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

Frames = Mapping[str, DataFrame]


def read_source(
    spark: SparkSession,
    source: Source,
    layout: Layout,
    frames: Frames | None = None,
    *,
    may_be_empty: bool = False,
) -> DataFrame:
    """Return the rows of a source that may have no unusable row and no bad value."""
    with explained(source):
        parsed = parsed_with_bad_values(spark, source, layout, frames or {})
        if may_be_empty and parsed.isEmpty():
            return parsed.drop(FAULT, BAD_VALUES)
        wanted = is_wanted(source, parsed.columns)
        return screened(parsed, str(source), layout.key, wanted, most_rejected=0).rows


def parsed_source(spark: SparkSession, source: Source, layout: Layout, frames: Frames) -> DataFrame:
    """Return the rows that pass the source's `where`, with FAULT. A bad optional value is null."""
    return parsed_with_bad_values(spark, source, layout, frames).drop(BAD_VALUES)


def parsed_with_bad_values(
    spark: SparkSession, source: Source, layout: Layout, frames: Frames
) -> DataFrame:
    """Return what `parsed_source` does, and BAD_VALUES."""
    raw = frames[str(source.table)] if source.table in frames else _opened(spark, source, layout)
    if vectors := source.vectors if isinstance(source, Pictures) else None:
        raw = with_vectors(raw, vectors, str(source))
    if isinstance(source, Likes):
        require_explained(raw, source)
    encoding_assumed = source.known_format() in ("csv", "tsv") and not (
        {"encoding", "charset"} & source.reader_options().keys()
    )
    several = source.known_format() in ("csv", "tsv", "json", "parquet") and _is_several(source)
    if several:
        _require_exact_folder_names(raw, source)
    file = text_files.file_column(raw)["file_name"] if several and not vectors else None
    rows = parse(selected(raw, source, layout), layout, source, encoding_assumed, file)
    if "image" in rows.columns and source.path:
        return with_absolute_paths(rows, source.path.rpartition("/")[0])
    return rows


@contextmanager
def explained(source: Source) -> Iterator[None]:
    """Turns Spark's stack trace about a source into one line."""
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


def _opened(spark: SparkSession, source: Source, layout: Layout) -> DataFrame:
    reader = spark.read.options(**source.options)
    if source.table:
        return reader.table(source.table)
    kind, paths = source.known_format(), [str(source.path)]
    if kind == "images":
        return spark.createDataFrame(image_rows(source))
    if (files := source.local_files()) is not None:
        # Spark would take brackets in a name for a pattern.
        literal = (lambda text: text) if kind == "delta" else without_patterns
        paths = [spark_location(literal(str(file))) for file in files]
    if kind == "json":
        return text_files.read_json(spark, paths, source)
    if kind in text_files.FORMATS:
        rows = text_files.read_csv(spark, paths, source, required_names(source, layout))
        return yfcc_photos(rows, str(source)) if kind == "yfcc100m" else rows
    if kind == "parquet" and _is_several(source) and "mergeschema" not in source.reader_options():
        return _parquet_with_every_column(reader, paths)
    return reader.format(str(kind)).load(paths[0] if len(paths) == 1 else paths)


def _parquet_with_every_column(reader: DataFrameReader, paths: list[str]) -> DataFrame:
    """Read Parquet files with the columns of them all. By default Spark takes one file's."""
    try:
        rows = reader.parquet(*paths, mergeSchema=True)
        return rows.select(*map(named, rows.columns))  # Connect raises only when asked for these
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
    """A session that is not ours may read the folder `user_id=007` as the number 7."""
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
    return plain(column).endswith("id") or [column] in mapped


def _is_several(source: Source) -> bool:
    files = source.local_files()
    return files is None or len(files) > 1 or files[0].is_dir()
