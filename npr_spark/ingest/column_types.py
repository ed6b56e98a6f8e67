"""The types of our columns, each with a parser for the ways in which people write it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.category_paths import LEVEL_SEPARATOR
from npr_spark.config.sources import ValueFormats
from npr_spark.limits import ID_CHARACTERS, TREE_DEPTH, VECTOR_WIDTH

EXACT_IN_FLOAT = {"float": 2**24, "double": 2**53}
ROUNDED_FLOAT = r"^-?\d([.,]\d+)?[eE]\+\d\d$"  # a spreadsheet's 1.23457E+11, or pandas' 1.2e+18
PRINTED_FLOAT = r"^-?((0|[1-9]\d*)\.0+|[1-9]\.\d+E\d\d?)$"  # pandas' 7.0, or Java's 1.2345678E7
THOUSANDS_OR_DECIMALS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
COMPACT_DATE = r"^(19|20)\d{6}(\d{4}|\d{6})?$"  # as epochs, in the 1970s or past 2500
TO_ISO = {
    r"^(\d{4})[/.:](\d\d?)[/.:](\d\d?)(?!\d)": "$1-$2-$3",
    r"^(\d\d?)\.(\d\d?)\.(\d{4})(?!\d)": "$3-$2-$1",  # with dots, the day comes first everywhere
}
PRINTED_LISTS = {
    r"""(?s)^\[['"].*['"]\]$""": r"""'[^']*'|"[^"]*\"""",  # NumPy's
    r"(?s)^(\{.*\}|\[[^\[\]]*\])$": r'"[^"]*"|[^{}\[\],"]+',  # PostgreSQL's, or Java's
}
NESTED_LIST = r"^\[\s*(\[|array\(|list\()"
QUOTED = r"""(?s)^(['"])(.*)\1$"""
NAMED_MONTHS = ("d MMM yyyy", "d MMMM yyyy", "d-MMM-yyyy", "MMM d, yyyy", "MMMM d, yyyy")
TIME_TYPES = (T.TimestampType, T.TimestampNTZType, T.DateType)
ANY_TYPE = (T.DataType,)


@dataclass(frozen=True)
class RawColumn:
    """A column as the source has it."""

    value: Column
    type: T.DataType
    formats: ValueFormats

    @cached_property
    def text(self) -> Column:
        return self.value.cast("string")

    @property
    def is_list(self) -> bool:
        return isinstance(self.type, T.ArrayType)


@dataclass(frozen=True)
class ColumnType:
    """One of our types, with its parser."""

    parse: Callable[[RawColumn], Column]
    """Returns the typed value, or null where it cannot be used."""
    expected: str
    """What a good value is, for messages."""
    is_text: bool = False
    """Whether `NA` and its like are values. Elsewhere they stand for none."""
    always_valid: tuple[type[T.DataType], ...] = ()
    """The Spark types whose every value parses, and so needs no check."""


def _id(raw: RawColumn) -> Column:
    if isinstance(raw.type, T.IntegralType):
        return raw.value.cast("long")
    if limit := EXACT_IN_FLOAT.get(raw.type.simpleString()):  # pandas makes floats of integers
        return _whole(raw.value, limit)
    if isinstance(raw.type, T.ArrayType | T.StructType | T.MapType):
        return F.lit(None).cast("string")
    text = raw.text
    if isinstance(raw.type, T.DecimalType):
        text = F.regexp_replace(raw.text, r"\.0+$", "")
    # Bytes in another encoding would all turn into U+FFFD, and merge different ids.
    readable = F.is_valid_utf8(text) & ~text.contains("\ufffd")
    # `contains` comes first because it is far quicker than a pattern.
    rounded = text.contains("+") & text.rlike(ROUNDED_FLOAT)
    is_float = text.contains(".") & text.rlike(PRINTED_FLOAT)
    whole = _whole(text.try_cast("double"), EXACT_IN_FLOAT["double"]).cast("string")
    usable = readable & ~rounded & (F.length(text) <= ID_CHARACTERS)
    return F.when(usable, F.when(is_float, whole).otherwise(text))


def _whole(number: Column, limit: int) -> Column:
    """Return a float as an integer, or null if it has a fraction or may have lost digits."""
    return F.when((number % 1 == 0) & (F.abs(number) < limit), number.cast("long"))


def text_id(text: Column) -> Column:
    """Return the id that a text stands for, such as `7` for `7.0`, or null if it is unusable."""
    return _id(RawColumn(text, T.StringType(), ValueFormats()))


def event_among(names: Collection[str]) -> ColumnType:
    """Return the type of a column that may hold only these events, in any case."""

    def parse(raw: RawColumn) -> Column:
        name = F.lower(F.trim(raw.text))
        number = text_id(name)  # a code that pandas wrote as `1.0`
        return F.when(name.isin(*names), name).when(number.isin(*names), number)

    return ColumnType(
        parse, "one that `events` names (add it there, with 0 if it is not a like)", True
    )


def _number(raw: RawColumn, below_a_thousand: bool = False) -> Column:
    number = raw.value.try_cast("double")
    if isinstance(raw.type, T.StringType):
        text = F.translate(raw.value, "−", "-")
        if mark := raw.formats.decimal_mark:
            other = "," if mark == "." else "."
            grouped = text.rlike(rf"^[-+]?\d{{1,3}}([{other}]\d{{3}})+([{mark}]\d*)?$")
            text = F.when(grouped | ~text.contains(other), F.replace(text, F.lit(other)))
        elif not below_a_thousand:
            text = F.when(~text.rlike(THOUSANDS_OR_DECIMALS), text)
        # Java would read `5d` and `5f` as five.
        number = F.when(~text.rlike("[dDfFxX]"), F.translate(text, ",", ".").try_cast("double"))
    return F.when(F.abs(number) < float("inf"), number)


def _degrees(limit: int) -> ColumnType:
    def parse(raw: RawColumn) -> Column:
        unmarked = RawColumn(raw.value, raw.type, ValueFormats())  # either mark can only be decimal
        number = _number(unmarked, below_a_thousand=True)
        return F.when(F.abs(number) <= limit, number)

    return ColumnType(parse, f"a number from -{limit} to {limit}")


def _time(raw: RawColumn) -> Column:
    if isinstance(raw.type, TIME_TYPES):
        return raw.value.cast("timestamp")
    text = iso = raw.text
    if pattern := raw.formats.timestamp_format:
        return F.try_to_timestamp(text, F.lit(pattern))
    # Epoch numbers come in seconds, ms, µs or ns, and each unit has a range of its own.
    number = F.when(text.rlike(r"^-?\d+(\.\d*)?([eE]\+?\d\d?)?$"), text.try_cast("decimal(30, 6)"))
    size = F.abs(number)
    micros = (
        F.when(size < 1e11, number * 1_000_000)
        .when(size < 1e14, number * 1000)
        .when(size < 1e17, number)
        .otherwise(number / 1000)
    )
    compact = F.try_to_timestamp(F.rpad(text, 14, "0"), F.lit("yyyyMMddHHmmss"))
    for spelled, replacement in TO_ISO.items():
        iso = F.regexp_replace(iso, spelled, replacement)
    digits = F.when(F.btrim(text, F.lit("0123456789")) == "", F.length(text))
    return F.coalesce(
        # The usual epochs come first, since patterns and decimals take many times as long.
        F.when(digits == 10, F.timestamp_seconds(text.try_cast("long"))),
        F.when(digits == 13, F.timestamp_millis(text.try_cast("long"))),
        F.when(text.rlike(COMPACT_DATE), compact),
        F.timestamp_micros(micros.try_cast("long")),
        F.when(iso.rlike(r"^\d{4}-"), iso.try_cast("timestamp")),  # `10:30` alone would be today's
        *(F.try_to_timestamp(text, F.lit(f"{date}[ H:mm[:ss]]")) for date in NAMED_MONTHS),
    )


def _tags(raw: RawColumn) -> Column:
    if raw.is_list:
        tags = raw.value.cast("array<string>")
    elif (separator := raw.formats.tag_separator) is not None:
        tags = F.split(raw.text, re.escape(separator)) if separator else F.array(raw.text)
    else:
        text = raw.text
        tags = F.when(text.startswith("["), F.from_json(text, "array<string>"))
        for whole, element in PRINTED_LISTS.items():
            found = F.regexp_extract_all(text, F.lit(element), F.lit(0))
            bare = F.transform(found, lambda tag: F.regexp_replace(tag, QUOTED, "$2"))
            tags = F.coalesce(tags, F.when(text.rlike(whole), bare))
        tags = F.coalesce(tags, F.split(text, "[,;|]"))
    return F.filter(F.transform(tags, lambda tag: F.trim(tag)), lambda tag: tag != "")


def _texts(raw: RawColumn) -> Column:
    return (raw.value if raw.is_list else F.array(raw.value)).cast("array<string>")


def _path(raw: RawColumn) -> Column:
    text = F.array_join(_texts(raw), " > ")
    return F.when(_is_shallow(text), text)


def _is_shallow(path: Column) -> Column:
    return F.regexp_count(path, F.lit(LEVEL_SEPARATOR)) < TREE_DEPTH


def _paths(raw: RawColumn) -> Column:
    """Return the category paths in a value, each as one text."""
    if isinstance(raw.type, T.ArrayType):
        nested = isinstance(raw.type.elementType, T.ArrayType)
        parts = F.transform(raw.value, lambda x: F.to_json(x)) if nested else _texts(raw)
        paths = _paths_in(parts)
    else:
        paths = _or_text(_paths_in(_json_list(raw.text)), raw.text)
    return F.when(F.forall(paths, _is_shallow), paths)


def _paths_in(parts: Column) -> Column:
    """Return a list's paths. Its parts are one path's levels, unless any is a path itself."""
    several = F.exists(parts, lambda part: part.contains(">") | _json_list(part).isNotNull())
    each = F.transform(parts, lambda part: F.coalesce(F.array_join(_json_list(part), " > "), part))
    paths = F.when(several, each).otherwise(F.array(F.array_join(parts, " > ")))
    return F.when(parts.isNotNull(), F.filter(paths, lambda path: path != ""))


def _or_text(paths: Column, text: Column) -> Column:
    """Return the paths listed in a text, or else the text. A broken nested list gives null."""
    # `["A >> B"]` is a path as it stands, and generated product ids depend on its formats.
    wrapped = text.startswith('["') & ~text.rlike(r",\s*'") & (F.array_size(paths) == 1)
    return F.coalesce(F.when(~wrapped, paths), F.when(~text.rlike(NESTED_LIST), F.array(text)))


def _json_list(text: Column) -> Column:
    """Return the parts of a list as JSON or Python prints it, or null. Inner lists stay text."""
    return F.when(F.ltrim(text).startswith("["), F.from_json(text, "array<string>"))


def _vector(raw: RawColumn) -> Column:
    if raw.is_list:
        vector = raw.value.try_cast("array<float>")
    else:
        vector = F.from_json(raw.text, "array<float>")
    # Spark sorts NaN above infinity, and `array_contains` is null when a list holds a null.
    infinity = F.lit(float("inf")).cast("float")
    finite = (F.array_max(vector) < infinity) & ~F.array_contains(vector, -infinity)
    return F.when((F.size(vector) <= VECTOR_WIDTH) & finite, vector)


ID = ColumnType(
    _id,
    f"an unrounded whole number, or UTF-8 text of at most {ID_CHARACTERS:,} characters",
    is_text=True,
    always_valid=(T.IntegralType,),
)
TEXT = ColumnType(lambda raw: raw.text, "text", is_text=True, always_valid=ANY_TYPE)
TEXTS = ColumnType(_texts, "a list, or text", is_text=True, always_valid=ANY_TYPE)
PATH = ColumnType(_path, f"a path of at most {TREE_DEPTH} levels", is_text=True)
PATHS = ColumnType(
    _paths, f"a path of at most {TREE_DEPTH} levels, or a JSON list of them", is_text=True
)
NUMBER = ColumnType(_number, "a number that reads only one way (see `decimal_mark`)")
TIME = ColumnType(
    _time, "a time that reads only one way (see `timestamp_format`)", always_valid=TIME_TYPES
)
TAGS = ColumnType(_tags, "a list, or text", is_text=True, always_valid=ANY_TYPE)
VECTOR = ColumnType(_vector, f"a list of finite numbers, at most {VECTOR_WIDTH:,}")
LATITUDE, LONGITUDE = _degrees(90), _degrees(180)
