"""Converting a source's columns to our types. Each value that is dropped gets a reason."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import ValueFormats
from npr_spark.ingest.column_types import PATHS, VECTOR, ColumnType, RawColumn
from npr_spark.ingest.schemas import Schema
from npr_spark.limits import FIELD_CHARACTERS

MISSING_VALUES = ("", "na", "n/a", "nan", "nat", "null", "none", "\\n")
SHOWN_CHARACTERS, KEPT_CHARACTERS = 40, 200

# The columns that `parse` adds. All are null in a row with nothing wrong.
INTERNAL = "_npr_spark_"
ERROR = f"{INTERNAL}error"
"""Why the whole row is unusable, as `row_error` gives it."""
BAD_VALUE = f"{INTERNAL}bad_"
"""With an optional column's name after it: why a usable row lost that value."""
FILE, ROW_TEXT = f"{INTERNAL}file", f"{INTERNAL}row"
"""The row's file, and its values as they were given."""


def row_error(reason: Column, cells: Column | None = None, lines: Column | None = None) -> Column:
    """Return a value of ERROR, which is null where the reason is.

    Args:
        reason: What is wrong.
        cells: The pieces of a line that could not be split into columns. They are never shown.
        lines: How many of the file's rows it may have cost. By default, one.
    """
    cells = F.lit(None).cast("array<string>") if cells is None else cells
    lines = F.lit(1) if lines is None else lines
    error = F.struct(reason.alias("reason"), lines.alias("lines"), cells.alias("cells"))
    return F.when(reason.isNotNull(), error)


def value_columns(parsed: DataFrame) -> list[str]:
    """Return the names of the columns that come from the source."""
    return [name for name in parsed.columns if not name.startswith(INTERNAL)]


def parse(raw: DataFrame, schema: Schema, formats: ValueFormats, assumes_utf8: bool) -> DataFrame:
    """Return the typed columns, with ERROR, FILE, ROW_TEXT and the BAD_VALUE columns.

    `raw` has the source's values under our names, the reader's ERROR, and FILE. A `category`
    becomes its first path, and `categories` has all of its paths.
    """
    given = {
        name: RawColumn(F.col(f"given_{name}"), raw.schema[name].dataType, formats)
        for name in value_columns(raw)
    }
    required = {*schema.required, *schema.key}
    values, reasons = dict[str, Column](), dict[str, Column]()
    for name, column in given.items():
        values[name], found = _parse_column(
            name, column, schema.columns[name], name in required, assumes_utf8
        )
        if found:
            reasons[name] = F.coalesce(*found)
    rows = raw.withColumnsRenamed({name: f"given_{name}" for name in given}).withColumns(values)
    rows = rows.withColumns({BAD_VALUE + name: reason for name, reason in reasons.items()})

    fatal = [BAD_VALUE + name for name in reasons if name in required or schema.strict]
    optional = [BAD_VALUE + name for name in reasons if BAD_VALUE + name not in fatal]
    error, broken = F.col(ERROR), F.isnotnull(ERROR)
    if fatal:
        error = F.coalesce(error, row_error(F.coalesce(*fatal)))
    has_reason = F.coalesce(f"{ERROR}.reason", *fatal, *optional).isNotNull()
    result = {name: F.col(name) for name in given}
    if "category" in given and schema.columns["category"] is PATHS:
        result["category"] = F.get("category", 0)
        result["categories"] = F.when(F.size("category") > 0, F.col("category"))
    result[ERROR] = error
    result[FILE] = F.when(has_reason, F.col(FILE))
    # A broken line's values may be in the wrong columns, so they are not kept.
    result[ROW_TEXT] = F.when(has_reason & ~broken, row_text(given))
    usable = F.coalesce(f"{ERROR}.reason", *fatal).isNull()
    result |= {name: F.when(usable, F.col(name)) for name in optional}
    return rows.select(*(value.alias(name) for name, value in result.items()))


def row_text(columns: Mapping[str, RawColumn]) -> Column:
    """Return a row as JSON, with each value cut short. Attributes may be private, and stay out."""
    names = [name for name in columns if name != "attributes"]
    return F.to_json(F.struct(*(_start(columns[x], KEPT_CHARACTERS).alias(x) for x in names)))


def _parse_column(
    name: str, column: RawColumn, kind: ColumnType, required: bool, assumes_utf8: bool
) -> tuple[Column, list[Column]]:
    """Return a column's typed value, and the reasons that it may have to be unusable.

    The reasons read the typed value from the column `name`, so that it is parsed only once.
    """
    missing = _is_missing(column, kind)
    flaws = {}
    if isinstance(column.type, T.StringType) or (column.is_list and kind is not VECTOR):
        text = column.text
        flaws[f"has over {FIELD_CHARACTERS:,} characters"] = F.length(text) > FIELD_CHARACTERS
        if assumes_utf8:
            flaws["is not UTF-8 (see `options: {encoding: ...}`)"] = text.contains("\ufffd")
    readable = ~missing
    reasons = [F.when(missing, f"{name} is empty")] if required else []
    for flaw, has_flaw in flaws.items():
        readable &= ~has_flaw
        reasons.append(F.when(has_flaw, f"{name} {flaw}"))
    if not isinstance(column.type, kind.always_valid):
        shown = _start(column, SHOWN_CHARACTERS)
        message = F.concat(F.lit(f"{name} is '"), shown, F.lit(f"', not {kind.expected}"))
        reasons.append(F.when(F.isnull(name) & ~missing, message))
    return F.when(readable, kind.parse(column)), reasons


def _start(column: RawColumn, length: int) -> Column:
    """Return the first characters of a value's text."""
    value = F.slice(column.value, 1, length) if column.is_list else column.value
    return F.substring(value.cast("string"), 1, length)


def _is_missing(column: RawColumn, kind: ColumnType) -> Column:
    value = column.value
    if isinstance(column.type, T.FloatType | T.DoubleType):
        return value.isNull() | F.isnan(value)
    if column.is_list:
        return value.isNull() | (F.size(value) == 0)
    if not isinstance(column.type, T.StringType):
        return value.isNull()
    if kind.is_text:
        return value.isNull() | (F.trim(value) == "")
    return value.isNull() | F.lower(F.trim(value)).isin(*MISSING_VALUES)
