"""From a source's columns, however they are typed, to ours. No value is dropped in silence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.errors import DataError

NO_VALUE = ("na", "n/a", "nan", "nat", "null", "none", "\\n")
SPREADSHEET_DAYS = (20_000, 60_000)  # 1954 to 2064, counted from 1900
EXACT_IN_FLOAT = {"float": 2**24, "double": 2**53}
COMPACT_DATE = (
    r"^(19|20)\d{6}(\d{4}|\d{6})?$"  # as epochs, these would be in the 1970s or past 2500
)


@dataclass(frozen=True)
class Field:
    """A column as the source has it."""

    value: Column
    type: T.DataType
    timestamp_format: str | None = None


@dataclass(frozen=True)
class Kind:
    parse: Callable[[Field], Column]
    """Null where the value cannot be used."""
    expected: str
    textual: bool = False
    """Whether `NA` and its like are values. Elsewhere they stand for none."""


def _id(field: Field) -> Column:
    if isinstance(field.type, T.IntegralType):
        return field.value.cast("long")
    if limit := EXACT_IN_FLOAT.get(field.type.simpleString()):  # pandas makes floats of integers
        return F.when(
            (field.value % 1 == 0) & (F.abs(field.value) < limit), field.value.cast("long")
        )
    text = field.value.cast("string")
    # Bytes in another encoding would all turn into U+FFFD, and merge different ids.
    return F.when(F.is_valid_utf8(text) & ~text.contains("\ufffd"), text)


def _degrees(limit: int) -> Kind:
    def parse(field: Field) -> Column:
        return F.when(F.abs(number := _number(field)) <= limit, number)

    return Kind(parse, f"a number from -{limit} to {limit}, with a decimal point")


def _number(field: Field) -> Column:
    number = field.value.try_cast("double")
    return F.when(F.abs(number) < float("inf"), number)


def _time(field: Field) -> Column:
    if isinstance(field.type, T.TimestampType | T.TimestampNTZType | T.DateType):
        return field.value.cast("timestamp")
    text = field.value.cast("string")
    if field.timestamp_format:
        return F.try_to_timestamp(text, F.lit(field.timestamp_format))
    # Epoch numbers come in seconds, ms, µs or ns, and each unit has a range of its own.
    number = text.try_cast("decimal(30, 6)")
    size = F.abs(number)
    micros = (
        F.when(size < 1e11, number * 1_000_000)
        .when(size < 1e14, number * 1000)
        .when(size < 1e17, number)
        .otherwise(number / 1000)
    )
    compact = F.when(
        text.rlike(COMPACT_DATE), F.try_to_timestamp(F.rpad(text, 14, "0"), F.lit("yyyyMMddHHmmss"))
    )
    return F.coalesce(
        compact, F.timestamp_micros(micros.try_cast("long")), text.try_cast("timestamp")
    )


def _tags(field: Field) -> Column:
    if isinstance(field.type, T.ArrayType):
        tags = field.value.cast("array<string>")
    else:
        text = field.value.cast("string")
        listed = F.when(text.startswith("["), F.from_json(text, "array<string>"))
        tags = F.coalesce(listed, F.split(text, "[,;|]"))
    return F.filter(F.transform(tags, lambda tag: F.trim(tag)), lambda tag: tag != "")


def _texts(field: Field) -> Column:
    listed = isinstance(field.type, T.ArrayType)
    return (field.value if listed else F.array(field.value)).cast("array<string>")


def _vector(field: Field) -> Column:
    if isinstance(field.type, T.ArrayType):
        vector = field.value.try_cast("array<float>")
    else:
        vector = F.from_json(field.value.cast("string"), "array<float>")
    # Spark sorts NaN above infinity, and `array_contains` is null when a list holds a null.
    infinity = F.lit(float("inf")).cast("float")
    finite = (F.array_max(vector) < infinity) & ~F.array_contains(vector, -infinity)
    return F.when(finite, vector)


ID = Kind(
    _id,
    "a whole number or UTF-8 text (`options: {encoding: ...}` reads other encodings)",
    textual=True,
)
TEXT = Kind(lambda field: field.value.cast("string"), "text", textual=True)
TEXTS = Kind(_texts, "a list, or text", textual=True)
NUMBER = Kind(_number, "a number, with a decimal point")
TIME = Kind(_time, "ISO 8601 or an epoch number (`timestamp_format` reads other forms)")
TAGS = Kind(_tags, "a list, or text", textual=True)
VECTOR = Kind(_vector, "a list of finite numbers")
LATITUDE, LONGITUDE = _degrees(90), _degrees(180)


@dataclass(frozen=True)
class Layout:
    """The columns that a source may have."""

    kinds: Mapping[str, Kind]
    required: Sequence[str]
    key: Sequence[str] = ()
    """Rows that agree in these columns must agree in all."""


def parse(raw: DataFrame, layout: Layout, timestamp_format: str | None = None) -> DataFrame:
    """The typed columns, and `problem`: what is wrong with the row, or null. Blank rows go."""
    values, problems, blank = [], [], F.lit(True)
    for column in raw.schema:
        name, kind = column.name, layout.kinds[column.name]
        absent = _absent(column, kind)
        value = F.when(~absent, kind.parse(Field(F.col(name), column.dataType, timestamp_format)))
        shown = F.substring(F.col(name).cast("string"), 1, 40)
        wrong = F.concat(F.lit(f"{name} is '"), shown, F.lit(f"', not {kind.expected}"))
        if name in (*layout.required, *layout.key):
            problems.append(F.when(absent, f"{name} is empty"))
        problems.append(F.when(~absent & value.isNull(), wrong))
        values.append(value.alias(name))
        blank &= absent
    return raw.where(~blank).select(*values, F.coalesce(*problems).alias("problem"))


def _absent(column: T.StructField, kind: Kind) -> Column:
    value = F.col(column.name)
    if isinstance(column.dataType, T.FloatType | T.DoubleType):
        return value.isNull() | F.isnan(value)
    if isinstance(column.dataType, T.ArrayType):
        return value.isNull() | (F.size(value) == 0)
    if isinstance(column.dataType, T.StringType):
        return value.isNull() | F.lower(F.trim(value)).isin("", *(() if kind.textual else NO_VALUE))
    return value.isNull()


def checked(parsed: DataFrame, origin: str, key: Sequence[str]) -> DataFrame:
    """The rows, if all are usable. With a `key`, one row for each; its repeats must agree."""
    rows = parsed.drop("problem")
    key = [name for name in key if name in rows.columns]
    width = F.array_size("visual") if "visual" in rows.columns else F.lit(None).cast("int")
    times = [F.unix_seconds(n) for n, kind in rows.dtypes if kind == "timestamp"] or [F.lit(0)]
    found = parsed.agg(
        F.bool_and(times[0].between(*SPREADSHEET_DAYS)).alias("day_numbers"),
        F.count("*").alias("rows"),
        F.count("problem").alias("bad"),
        F.min("problem").alias("example"),
        F.min(width).alias("narrowest"),
        F.max(width).alias("widest"),
        (F.count_distinct(*key) if key else F.count("*")).alias("keys"),
    ).collect()[0]
    if not found.rows:
        raise DataError(f"{origin} has no rows")
    if found.bad:
        raise DataError(
            f"{origin}: {found.bad:,} of {found.rows:,} rows are unusable. In one, {found.example}."
        )
    if found.day_numbers:
        raise DataError(
            f"{origin}: its times look like a spreadsheet's day numbers. Save them as dates."
        )
    if found.narrowest != found.widest:
        raise DataError(
            f"{origin}: visual vectors have from {found.narrowest} to {found.widest} values"
        )
    if not key or found.keys == found.rows:
        return rows
    rows = rows.distinct()
    if clash := rows.groupBy(*key).count().where("count > 1").first():
        raise DataError(f"{origin}: {key[0]} {clash[key[0]]} is on several rows, which differ")
    return rows
