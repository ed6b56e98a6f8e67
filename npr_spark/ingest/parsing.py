"""From a source's columns, however they are typed, to ours. No value is dropped in silence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Spelling
from npr_spark.ingest.kinds import PATHS, VECTOR, Field, Kind
from npr_spark.limits import FIELD_CHARACTERS

NO_VALUE = ("na", "n/a", "nan", "nat", "null", "none", "\\n")
FAULT = "_npr_spark_fault"
"""A column that says why a whole row is unusable. It is null for a usable row."""
NO_FAULT = "CAST(NULL AS struct<reason: string, lines: int, cells: array<string>>)"
BAD_VALUES = "_npr_spark_bad_values"
"""A column that lists the optional values that a usable row lost. It is null if there are none."""
NO_BAD_VALUES = "CAST(NULL AS array<struct<file string, reason string, row string, column string>>)"
SHOWN_CHARACTERS, KEPT_CHARACTERS = 40, 200


@dataclass(frozen=True)
class Layout:
    """The columns that a source may have."""

    kinds: Mapping[str, Kind]
    required: Sequence[str]
    key: Sequence[str] = ()
    """Rows that agree in these columns must agree in all."""
    strict: bool = False
    """Whether a bad optional value makes the whole row unusable."""


def fault(reason: Column, cells: Column, lines: Column | None = None) -> Column:
    """Return a reader's FAULT, for text that it could not split into columns.

    `cells` are the pieces of that text, which are never stored or shown. `lines` is how many of
    the file's rows it may have cost.
    """
    lines = F.lit(1) if lines is None else lines
    return F.struct(reason.alias("reason"), lines.alias("lines"), cells.alias("cells"))


def described(column: Column, reason: Column, row: Column, file: Column | None = None) -> Column:
    """Return an entry of BAD_VALUES, or with a null `column`, the same for a whole row."""
    file = F.lit(None) if file is None else file
    parts = {"file": file, "reason": reason, "row": row, "column": column}
    return F.struct(*(value.cast("string").alias(name) for name, value in parts.items()))


def parse(
    raw: DataFrame,
    layout: Layout,
    spelling: Spelling,
    encoding_assumed: bool,
    file: Column | None = None,
) -> DataFrame:
    """Return the typed columns, FAULT and BAD_VALUES.

    A `category` becomes its first path, and `categories` has all of its paths.
    """
    columns = [column for column in raw.schema if column.name != FAULT]
    names, needed = [column.name for column in columns], {*layout.required, *layout.key}
    typed, problems = dict[str, Column](), dict[str, Column]()
    for column in columns:
        name, kind = column.name, layout.kinds[column.name]
        field = Field(F.col(f"given_{name}"), column.dataType, spelling)
        typed[name], reason = _value_and_reason(name, field, kind, encoding_assumed)
        if name in needed:
            reason = F.when(_absent(field, kind), f"{name} is empty").otherwise(reason)
        problems[f"reason_{name}"] = reason
    origin = (F.lit(None) if file is None else file).alias("file")
    found = raw.select(*(F.col(name).alias(f"given_{name}") for name in names), origin, FAULT)
    found = found.withColumns(typed).withColumns(problems)

    reasons = {name: F.col(f"reason_{name}") for name in names}
    # A broken line's values may be in the wrong columns, so they are not kept.
    shown = F.col(FAULT).isNull() & F.coalesce(*reasons.values()).isNotNull()
    given = {column.name: (F.col(f"given_{column.name}"), column.dataType) for column in columns}
    found = found.withColumn("row", F.when(shown, as_text(given)))
    optional = [name for name in names if name not in needed and not layout.strict]
    unusable = _row_fault([reasons[name] for name in names if name not in optional])
    bad_values = _bad_values({name: reasons[name] for name in optional}, unusable)

    values = {name: F.col(name) for name in names}
    if "category" in names and layout.kinds["category"] is PATHS:
        values["categories"] = F.when(F.size("category") > 0, F.col("category"))
        values["category"] = F.get("category", 0)
    values |= {FAULT: unusable, BAD_VALUES: bad_values}
    return found.select(*(value.alias(name) for name, value in values.items()))


def _row_fault(reasons: Sequence[Column]) -> Column:
    """Return FAULT, from the reader's own and from the reasons that cost a whole row."""
    reader, reason = F.col(FAULT), F.coalesce(f"{FAULT}.reason", *reasons)
    entry = described(F.lit(None), reason, F.col("row"), F.col("file"))
    entry = entry.withField("lines", F.coalesce(reader["lines"], F.lit(1)))
    return F.when(reason.isNotNull(), entry.withField("cells", reader["cells"]))


def _bad_values(reasons: Mapping[str, Column], row_fault: Column) -> Column:
    """Return BAD_VALUES, from each optional column's reason."""
    if not reasons:
        return F.expr(NO_BAD_VALUES)
    entries = []
    for name, reason in reasons.items():
        entry = described(F.lit(name), reason, F.col("row"), F.col("file"))
        entries.append(F.when(reason.isNotNull(), F.array(entry)).otherwise(F.array()))
    return F.when(F.col("row").isNotNull() & row_fault.isNull(), F.concat(*entries))


def _value_and_reason(
    name: str, field: Field, kind: Kind, encoding_assumed: bool
) -> tuple[Column, Column]:
    """Return a field's typed value, and the reason where a value is given and cannot be used.

    The reason reads the typed value from the column `name`, so that it is parsed only once.
    """
    usable, reasons = ~_absent(field, kind), []
    if isinstance(field.type, T.StringType) or (field.listed and kind is not VECTOR):
        too_long = F.length(field.text) > FIELD_CHARACTERS
        reasons.append(F.when(too_long, f"{name} has over {FIELD_CHARACTERS:,} characters"))
        usable &= ~too_long
        if encoding_assumed:
            garbled = field.text.contains("\ufffd")
            reasons.append(
                F.when(garbled, f"{name} is not UTF-8 (see `options: {{encoding: ...}}`)")
            )
            usable &= ~garbled
    value = F.when(usable, kind.parse(field))
    shown = _start(field.value, field.type, SHOWN_CHARACTERS)
    wrong = F.concat(F.lit(f"{name} is '"), shown, F.lit(f"', not {kind.expected}"))
    return value, F.coalesce(*reasons, F.when(usable & F.isnull(name), wrong))


def as_text(values: Mapping[str, tuple[Column, T.DataType]]) -> Column:
    """A row as JSON, each value cut short. Attributes are left out, as they may be private."""
    kept = (_start(*values[n], KEPT_CHARACTERS).alias(n) for n in values if n != "attributes")
    return F.to_json(F.struct(*kept))


def _start(value: Column, kind: T.DataType, length: int) -> Column:
    some = F.slice(value, 1, length) if isinstance(kind, T.ArrayType) else value
    return F.substring(some.cast("string"), 1, length)


def _absent(field: Field, kind: Kind) -> Column:
    value = field.value
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return value.isNull() | F.isnan(value)
    if isinstance(field.type, T.ArrayType):
        return value.isNull() | (F.size(value) == 0)
    if isinstance(field.type, T.StringType):
        text = F.trim(value)
        return value.isNull() | (
            (text == "") if kind.textual else F.lower(text).isin("", *NO_VALUE)
        )
    return value.isNull()
