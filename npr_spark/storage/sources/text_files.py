"""CSV and JSON, as people save them. A row that the reader cannot part rightly gets a FAULT."""

import re
from collections.abc import Collection, Mapping
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.limits import CSV_COLUMNS, FIELD_CHARACTERS, FIRST_JSON_LINE_CHARACTERS
from npr_spark.storage.sources.csv_headers import SEPARATORS, Header, find_header
from npr_spark.transforms.parsing import FAULT, fault
from npr_spark.transforms.selection import named

Options = Mapping[str, str | bool | int]

HEAD_LINES = 30
BROKEN = "_npr_spark_broken"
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
    """Every column is read as text, so that `007` and `NA` stay what they are."""
    kind = str(source.known_format())
    options = {**FORMATS[kind], **source.reader_options()}
    titled = not source.header and _is_on(options["header"])
    given = str(options.get("sep") or options.get("delimiter") or "").replace("\\t", "\t")
    separators = [given] if given else sorted(SEPARATORS, key=lambda s: kind == "tsv" and s != "\t")
    if _is_on(options["multiline"]) and _is_on(options["ignoretrailingwhitespace"]):
        # Left to find the line end, Spark would join the lines that end in another way.
        options.setdefault("linesep", "\n")
    lines = _first_lines(spark, paths, options, HEAD_LINES, 4 * FIELD_CHARACTERS)
    if len(lines) == 1 and "\r" in lines[0].strip():
        options["linesep"], lines = "\r", list(filter(str.strip, lines[0].split("\r")))
    if not lines:
        raise DataError(f"{source} has no rows")
    header = find_header(lines, separators, required if titled else (), str(options["quote"]))
    options |= {"sep": header.separator}
    if _is_on(options.get("inferschema")) or "mode" in options:
        return spark.read.options(**{"mode": "FAILFAST", **options}).csv(paths)

    names = header.names() if titled else [f"_c{n}" for n in range(len(header.cells))]
    names = source.header or names
    regular = not titled or (header.on_top and names == header.cells)
    schema = T.StructType([T.StructField(name, T.StringType()) for name in (*names, BROKEN)])
    options |= {**PERMISSIVE, "header": titled and regular}
    rows = spark.read.options(**options).csv(paths, schema)
    if titled:
        rows = _below(rows if regular else _from_header_on(rows, header, source), header)
    cells = F.concat_ws(header.separator, *map(named, names))
    filled = F.btrim(F.coalesce(BROKEN, cells), F.lit(f" \t\r\n{header.separator}")) != ""
    values = (F.replace(named(name), F.lit("\r\n"), F.lit("\n")).alias(name) for name in names)
    return rows.where(filled).select(*values, _fault(cells, len(names), options).alias(FAULT))


def read_json(spark: SparkSession, paths: list[str], source: Source) -> DataFrame:
    """JSON Lines, or an array of objects."""
    options = {**PERMISSIVE, **source.reader_options()}
    if not _is_on(options.get("multiline")):
        first = _first_lines(spark, paths, options, 1, FIRST_JSON_LINE_CHARACTERS)
        if first and re.fullmatch(r"\s*\[\s*\{?\s*", first[0]):
            options |= {"multiline": True, "mode": "FAILFAST"}
    rows = spark.read.options(**options).json(paths)
    if BROKEN not in rows.columns:
        return rows
    found = F.when(F.col(BROKEN).isNotNull(), fault("the line is not a JSON object"))
    return rows.withColumn(FAULT, found).drop(BROKEN)


def _first_lines(
    spark: SparkSession, paths: list[str], options: Options, count: int, longest: int
) -> list[str]:
    """Through Spark, which has the credentials and the codecs. It stops at a line too long."""
    decoding = {
        n: options[n] for n in ("encoding", "charset", "comment", "linesep") if n in options
    }
    reader = spark.read.options(
        **decoding, sep="\x01\x02", quote="", multiLine=True, maxCharsPerColumn=longest
    )
    rows = reader.csv(paths, "line string").take(count)
    return [row.line.lstrip("\ufeff") for row in rows if row.line and row.line.strip()]


def _is_on(option: object) -> bool:
    return str(option).lower() == "true"


def _is_header(header: Header) -> Column:
    pairs = zip(header.names(), header.cells, strict=True)
    return reduce(and_, (named(name).eqNullSafe(cell) for name, cell in pairs if cell), F.lit(True))


def _below(rows: DataFrame, header: Header) -> DataFrame:
    """Files that were joined end to end repeat their header."""
    return rows.where(~_is_header(header))


def _from_header_on(rows: DataFrame, header: Header, source: Source) -> DataFrame:
    """Spark's reader cannot skip lines, but it reads one file in one task, in order."""
    if len(rows.inputFiles()) > 1:
        raise DataError(
            f"{source} is several files, whose header has a title above it or a name that is empty "
            "or repeated. That is read only in a single file."
        )
    numbered = rows.withColumn(FAULT, F.monotonically_increasing_id())
    found = numbered.where(_is_header(header)).first()
    if not found:
        raise DataError(f"{source}: a quote above the header is not closed")
    return numbered.where(F.col(FAULT) >= found[FAULT]).drop(FAULT)


def _fault(cells: Column, width: int, options: Options) -> Column:
    separator, line = str(options["sep"]), F.btrim(BROKEN, F.lit(" \r\n"))
    ragged = line.isNotNull()
    spare = F.lit(", ".join(f"c{n} string" for n in range(width + 1)))
    dialect = {name: str(options[name]) for name in ("sep", "quote", "escape")}
    only_padded = line.endswith(separator) & F.from_csv(line, spare, dialect)[f"c{width}"].isNull()

    # An unclosed quote takes in the rows after it, up to the next quote or the end of the file.
    inner = F.regexp_extract_all(cells, F.lit(r"\n([^\n]*)(?=\n)"))
    like_rows = F.forall(inner, lambda text: F.size(F.split(text, re.escape(separator))) == width)
    unclosed = cells.contains("\n") & (F.size(inner) > 0) & (like_rows | ragged)
    advice = "a quote is not closed (for a file with no quoting, set `options: {quote: ''}`)"
    return F.when(unclosed, fault(advice, F.size(inner) + 1)).when(
        ragged & ~only_padded,
        fault(f"the row does not have {width} fields (see `options: {{sep: ...}}`)"),
    )
