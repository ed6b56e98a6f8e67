"""From a source's columns, however they are typed, to ours. No value is dropped in silence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Spelling
from npr_spark.limits import FIELD_CHARACTERS
from npr_spark.transforms.kinds import VECTOR, Field, Kind

NO_VALUE = ("na", "n/a", "nan", "nat", "null", "none", "\\n")
FAULT = "_npr_spark_fault"
"""A column in which a reader says what is wrong with a row, as `reason` and `lines`."""
NO_FAULT = "CAST(NULL AS struct<reason: string, lines: int>)"
SHOWN_CHARACTERS, KEPT_CHARACTERS = 40, 200


@dataclass(frozen=True)
class Layout:
    """The columns that a source may have."""

    kinds: Mapping[str, Kind]
    required: Sequence[str]
    key: Sequence[str] = ()
    """Rows that agree in these columns must agree in all."""


def fault(reason: str | Column, lines: Column | None = None) -> Column:
    """`lines` is how many of the file's rows it may have cost."""
    return F.struct(
        F.lit(reason).alias("reason"), (F.lit(1) if lines is None else lines).alias("lines")
    )


def parse(
    raw: DataFrame,
    layout: Layout,
    spelling: Spelling,
    encoding_assumed: bool,
    file: Column | None = None,
) -> DataFrame:
    """The typed columns, and FAULT, whose `row` has an unusable row's values as they were given."""
    values, reasons = [], [F.col(FAULT)["reason"]]
    columns = [column for column in raw.schema if column.name != FAULT]
    for column in columns:
        name, kind = column.name, layout.kinds[column.name]
        field, absent = Field(F.col(name), column.dataType, spelling), _absent(column, kind)
        usable = ~absent
        if name in (*layout.required, *layout.key):
            reasons.append(F.when(absent, f"{name} is empty"))
        if isinstance(field.type, T.StringType) or (field.listed and kind is not VECTOR):
            too_long = F.length(field.text) > FIELD_CHARACTERS
            reasons.append(F.when(too_long, f"{name} has over {FIELD_CHARACTERS:,} characters"))
            usable &= ~too_long
            if encoding_assumed:
                advice = f"{name} is not UTF-8 (see `options: {{encoding: ...}}`)"
                reasons.append(F.when(field.text.contains("\ufffd"), advice))
        value = F.when(usable, kind.parse(field))
        shown = _start(field.value, field.type, SHOWN_CHARACTERS)
        wrong = F.concat(F.lit(f"{name} is '"), shown, F.lit(f"', not {kind.expected}"))
        reasons.append(F.when(usable & value.isNull(), wrong))
        values.append(value.alias(name))
    found = raw.select(
        *values,
        F.coalesce(*reasons).alias("reason"),
        F.coalesce(F.col(FAULT)["lines"], F.lit(1)).alias("lines"),
        *(F.col(c.name).alias(f"given_{c.name}") for c in columns),
    )
    row = as_text({c.name: (F.col(f"given_{c.name}"), c.dataType) for c in columns})
    origin = F.lit(None).cast("string") if file is None else file
    described = F.when(
        F.col("reason").isNotNull(),
        F.struct("reason", "lines", row.alias("row"), origin.alias("file")),
    )
    return found.select(*(column.name for column in columns), described.alias(FAULT))


def as_text(values: Mapping[str, tuple[Column, T.DataType]]) -> Column:
    """A row as JSON, each value cut short. Attributes are left out, as they may be private."""
    kept = (_start(*values[n], KEPT_CHARACTERS).alias(n) for n in values if n != "attributes")
    return F.to_json(F.struct(*kept))


def _start(value: Column, kind: T.DataType, length: int) -> Column:
    some = F.slice(value, 1, length) if isinstance(kind, T.ArrayType) else value
    return F.substring(some.cast("string"), 1, length)


def _absent(column: T.StructField, kind: Kind) -> Column:
    value = F.col(column.name)
    if isinstance(column.dataType, T.FloatType | T.DoubleType):
        return value.isNull() | F.isnan(value)
    if isinstance(column.dataType, T.ArrayType):
        return value.isNull() | (F.size(value) == 0)
    if isinstance(column.dataType, T.StringType):
        text = F.trim(value)
        return value.isNull() | (
            (text == "") if kind.textual else F.lower(text).isin("", *NO_VALUE)
        )
    return value.isNull()
