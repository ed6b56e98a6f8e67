"""Reading CSV and JSON as people save them. A row that cannot be split rightly gets an ERROR."""

import re
from collections.abc import Collection, Mapping
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.ingest.headers import (
    HEAD_LINES,
    SEPARATORS,
    Header,
    find_header,
    possible_separators,
)
from npr_spark.ingest.parsing import ERROR, row_error
from npr_spark.ingest.selection import column_named
from npr_spark.limits import CSV_COLUMNS, FIELD_CHARACTERS, FIRST_JSON_LINE_CHARACTERS

Options = Mapping[str, str | bool | int]

FINDING_AND_DECODING = (
    *("encoding", "charset", "comment", "linesep", "pathglobfilter", "recursivefilelookup"),
    *("modifiedafter", "modifiedbefore", "basepath", "ignorecorruptfiles"),
)
LINES_LIKE_ROWS = 3  # in one field: prose does not have as many with just the right separators
FIRST_TASK_ROWS = 2**33  # `monotonically_increasing_id` counts from 0 only in the first task
BROKEN, POSITION, PATH = "_npr_spark_broken", "_npr_spark_position", "_npr_spark_path"
PERMISSIVE: Options = {"mode": "PERMISSIVE", "columnnameofcorruptrecord": BROKEN}
CSV: Options = {
    "header": True,
    "enforceschema": False,  # a file whose columns are in another order is refused
    "multiline": True,
    "quote": '"',
    "escape": '"',
    "ignoreleadingwhitespace": True,
    "ignoretrailingwhitespace": True,
    "columnpruning": False,  # with pruning, a row with too many fields goes unnoticed
    "maxcharspercolumn": FIELD_CHARACTERS,
    "maxcolumns": CSV_COLUMNS,
}
FORMATS: dict[str, Options] = {
    "csv": CSV,
    "tsv": CSV,
    "yfcc100m": {**CSV, "header": False, "sep": "\t", "quote": "", "multiline": False},
}


def read_csv(
    spark: SparkSession, paths: list[str], source: Source, required: Collection[str]
) -> DataFrame:
    """Return a CSV source's rows, with every column as text so that `007` and `NA` stay so.

    `required` are the names by which its header is found.
    """
    options = {**FORMATS[str(source.known_format())], **source.reader_options()}
    has_header = _is_on(
        source.reader_options().get("header", options["header"] and not source.header)
    )
    if _is_on(options["multiline"]) and _is_on(options["ignoretrailingwhitespace"]):
        # Left to find the line end, Spark would join the lines that end in another way.
        options.setdefault("linesep", "\n")
    lines = _first_lines(spark, paths, options, HEAD_LINES, 4 * FIELD_CHARACTERS)
    if len(lines) == 1 and "\r" in lines[0].strip():  # an old Mac's line ends
        options["linesep"] = "\r"
        lines = list(filter(str.strip, lines[0].split("\r")))
    if not lines:
        raise DataError(f"{source} has no rows")
    separators = _separators(source, options, lines, has_header)
    sought = required if has_header and not source.header else ()
    header = find_header(lines, separators, sought, str(options["quote"]))
    options["sep"] = header.separator
    if _is_on(options.get("inferschema")) or "mode" in options:
        return spark.read.options(**{"mode": "FAILFAST", **options}).csv(paths)

    numbered = [f"_c{n}" for n in range(len(header.cells))]
    names = header.names() if has_header else source.header or numbered
    regular = not has_header or (header.on_top and names == header.cells)
    schema = T.StructType([T.StructField(name, T.StringType()) for name in (*names, BROKEN)])
    options |= {**PERMISSIVE, "header": has_header and regular}
    rows = spark.read.options(**options).csv(paths, schema)
    partitions = [column_named(name) for name in rows.columns if name not in schema.names]
    row = _row_name(rows, "row", first=2 if options["header"] else 1)
    rows = rows.withColumn(POSITION, F.monotonically_increasing_id())
    if not regular:
        rows = _from_header_on(rows, header, source)
    if has_header:  # files that were joined end to end repeat their header
        rows = rows.where(~_is_header(header))
    cells = F.concat_ws(header.separator, *map(column_named, names))
    filled = F.btrim(F.coalesce(BROKEN, cells), F.lit(f" \t\r\n{header.separator}")) != ""
    values = (
        F.replace(column_named(name), F.lit("\r\n"), F.lit("\n")).alias(new_name)
        for name, new_name in zip(names, source.header or names, strict=False)
    )
    found = _broken_row_error(cells, len(names), header.separator, row).alias(ERROR)
    return rows.where(filled).select(*values, *partitions, found)


def _separators(source: Source, options: Options, lines: list[str], has_header: bool) -> list[str]:
    """Return the separators to try, the likeliest first. Refuse to guess with no header."""
    if given := options.get("sep") or options.get("delimiter"):
        return [str(given).replace("\\t", "\t")]
    is_tsv = source.known_format() == "tsv"
    separators = ["\t", *SEPARATORS] if is_tsv else list(SEPARATORS)
    if has_header:
        return separators
    possible = possible_separators(lines, separators, len(source.header), str(options["quote"]))
    if len(possible) > 1 and not (is_tsv and "\t" in possible):
        raise DataError(f"{source} could be split at {possible}. Set `options: {{sep: ...}}`.")
    return possible[:1] or separators


def read_json(spark: SparkSession, paths: list[str], source: Source) -> DataFrame:
    """Return the rows of JSON Lines, or of a JSON array of objects."""
    options = {**PERMISSIVE, **source.reader_options()}
    if not _is_on(options.get("multiline")):
        first = _first_lines(spark, paths, options, 1, FIRST_JSON_LINE_CHARACTERS)
        if first and first[0].lstrip().startswith("[") and not first[0].rstrip().endswith("]"):
            options["multiline"] = True
    if _is_on(options.get("multiline")):
        options["mode"] = "FAILFAST"  # or a broken file would count as one row
    rows = spark.read.options(**options).json(paths)
    if BROKEN not in rows.columns:
        return rows
    reason = F.concat(_row_name(rows, "line", first=1), F.lit(" is not a JSON object"))
    found = row_error(F.when(F.isnotnull(BROKEN), reason), F.split(BROKEN, r'"\s*:|[",{}]'))
    numbered = rows.withColumn(POSITION, F.monotonically_increasing_id())
    return numbered.withColumn(ERROR, found).drop(BROKEN, POSITION)


def file_column(rows: DataFrame) -> Column:
    """Return the metadata of each row's file. Databricks has no `input_file_name`."""
    name = "_metadata"
    while name in rows.columns:  # as Spark renames it
        name = f"_{name}"
    return F.col(name)


def _first_lines(
    spark: SparkSession, paths: list[str], options: Options, count: int, longest: int
) -> list[str]:
    """Return the first lines through Spark, which has the credentials and the codecs."""
    decoding = {name: options[name] for name in FINDING_AND_DECODING if name in options}
    reader = spark.read.options(
        **decoding, sep="\x01\x02", quote="", multiLine=True, maxCharsPerColumn=longest
    )
    rows = reader.csv(paths, "line string").take(count)
    return [row.line.lstrip("\ufeff") for row in rows if row.line and row.line.strip()]


def _is_on(option: object) -> bool:
    return str(option).lower() == "true"


def _is_header(header: Header) -> Column:
    pairs = zip(header.names(), header.cells, strict=True)
    return reduce(
        and_, (column_named(name).eqNullSafe(cell) for name, cell in pairs if cell), F.lit(True)
    )


def _from_header_on(rows: DataFrame, header: Header, source: Source) -> DataFrame:
    """Drop the lines above each file's header. Spark reads a file in one task, in order."""
    path = file_column(rows)["file_path"]
    numbered = rows.withColumn(PATH, path)
    starts = (
        numbered.groupBy(PATH).agg(F.min(F.when(_is_header(header), F.col(POSITION)))).collect()
    )
    if lacking := [file.rpartition("/")[2] for file, start in starts if start is None]:
        raise DataError(f"{source}: its files differ in their columns. See {min(lacking)}.")
    by_file = F.create_map(*(F.lit(part) for start in starts for part in start))
    return numbered.where(F.col(POSITION) >= by_file[F.col(PATH)]).drop(PATH)


def _broken_row_error(cells: Column, width: int, separator: str, row: Column) -> Column:
    """Return the ERROR of a row with the wrong number of fields, or with an unclosed quote.

    Such a quote takes in the rows after it, to the end of the file or to the next quote. The
    reader leaves its field with the file's last line end, or with the opening quote.
    """
    ragged, split = F.col(BROKEN).isNotNull(), re.escape(separator)
    further = F.regexp_extract_all(cells, F.lit(r"\n[ \t\r]*+([^\n]+)"))
    like_rows = F.forall(further, lambda text: F.size(F.split(text, split)) == width)
    left_open = cells.rlike(rf'\n\z|(^|{split})"') | (F.size(further) >= LINES_LIKE_ROWS)
    unclosed = cells.contains("\n") & (F.size(further) > 0) & (ragged | (like_rows & left_open))
    lines = F.size(further) + 1
    pieces = F.split(F.coalesce(BROKEN, cells), rf'[\r\n"]|{split}')
    open_quote = F.format_string(
        "a quote is not closed for %d lines, from %s (if quotes are plain text, set "
        "`options: {quote: ''}`)",
        lines,
        row,
    )
    wrong_width = F.concat(row, F.lit(f" does not have {width} fields"))
    reason = F.when(unclosed, open_quote).when(ragged, wrong_width)
    return row_error(reason, pieces, F.when(unclosed, lines).otherwise(1))


def _row_name(rows: DataFrame, word: str, first: int) -> Column:
    """Return `row 7` where POSITION gives a row's number in its file, and otherwise `a row`.

    A broken row is column_named and never quoted, since it may hold anything, such as an address.
    """
    known = F.lit(len(rows.inputFiles()) == 1) & (F.col(POSITION) < FIRST_TASK_ROWS)
    return F.when(known, F.format_string(f"{word} %d", F.col(POSITION) + first)).otherwise(
        f"a {word}"
    )
