"""The kinds of value that a source holds, and the ways in which people write each."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Spelling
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


@dataclass(frozen=True)
class Field:
    """A column as the source has it."""

    value: Column
    type: T.DataType
    spelling: Spelling

    @property
    def text(self) -> Column:
        return self.value.cast("string")

    @property
    def listed(self) -> bool:
        return isinstance(self.type, T.ArrayType)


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
        return _whole(field.value, limit)
    text = field.text
    if isinstance(field.type, T.ArrayType | T.StructType | T.MapType):
        return F.lit(None).cast("string")
    if isinstance(field.type, T.DecimalType):
        text = F.regexp_replace(field.text, r"\.0+$", "")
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
    return _id(Field(text, T.StringType(), Spelling()))


def event_among(names: Collection[str]) -> Kind:
    """Return the kind of a column that may hold only these events, in any case."""

    def parse(field: Field) -> Column:
        name = F.lower(F.trim(field.text))
        number = text_id(name)  # a code that pandas wrote as `1.0`
        return F.when(name.isin(*names), name).when(number.isin(*names), number)

    return Kind(parse, "one that `events` names (add it there, with 0 if it is not a like)", True)


def _number(field: Field, below_a_thousand: bool = False) -> Column:
    number = field.value.try_cast("double")
    if isinstance(field.type, T.StringType):
        text = F.translate(field.value, "−", "-")
        if mark := field.spelling.decimal_mark:
            other = "," if mark == "." else "."
            grouped = text.rlike(rf"^[-+]?\d{{1,3}}([{other}]\d{{3}})+([{mark}]\d*)?$")
            text = F.when(grouped | ~text.contains(other), F.replace(text, F.lit(other)))
        elif not below_a_thousand:
            text = F.when(~text.rlike(THOUSANDS_OR_DECIMALS), text)
        # Java would read `5d` and `5f` as five.
        number = F.when(~text.rlike("[dDfFxX]"), F.translate(text, ",", ".").try_cast("double"))
    return F.when(F.abs(number) < float("inf"), number)


def _degrees(limit: int) -> Kind:
    def parse(field: Field) -> Column:
        unmarked = Field(field.value, field.type, Spelling())  # either mark can only be decimal
        return F.when(F.abs(number := _number(unmarked, below_a_thousand=True)) <= limit, number)

    return Kind(parse, f"a number from -{limit} to {limit}")


def _time(field: Field) -> Column:
    if isinstance(field.type, T.TimestampType | T.TimestampNTZType | T.DateType):
        return field.value.cast("timestamp")
    text = iso = field.text
    if pattern := field.spelling.timestamp_format:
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


def _tags(field: Field) -> Column:
    if field.listed:
        tags = field.value.cast("array<string>")
    elif (separator := field.spelling.tag_separator) is not None:
        tags = F.split(field.text, re.escape(separator)) if separator else F.array(field.text)
    else:
        text = field.text
        tags = F.when(text.startswith("["), F.from_json(text, "array<string>"))
        for whole, element in PRINTED_LISTS.items():
            found = F.regexp_extract_all(text, F.lit(element), F.lit(0))
            bare = F.transform(found, lambda tag: F.regexp_replace(tag, QUOTED, "$2"))
            tags = F.coalesce(tags, F.when(text.rlike(whole), bare))
        tags = F.coalesce(tags, F.split(text, "[,;|]"))
    return F.filter(F.transform(tags, lambda tag: F.trim(tag)), lambda tag: tag != "")


def _texts(field: Field) -> Column:
    return (field.value if field.listed else F.array(field.value)).cast("array<string>")


def _path(field: Field) -> Column:
    text = F.array_join(_texts(field), " > ")
    return F.when(_is_shallow(text), text)


def _is_shallow(path: Column) -> Column:
    return F.regexp_count(path, F.lit(r'>+|",\s*"')) < TREE_DEPTH


def _paths(field: Field) -> Column:
    """Return the category paths in a value, each as one text."""
    if isinstance(field.type, T.ArrayType):
        nested = isinstance(field.type.elementType, T.ArrayType)
        parts = F.transform(field.value, lambda x: F.to_json(x)) if nested else _texts(field)
        paths = _paths_in(parts)
    else:
        paths = _or_text(_paths_in(_json_list(field.text)), field.text)
    return F.when(F.forall(paths, _is_shallow), paths)


def _paths_in(parts: Column) -> Column:
    """Return a list's paths. Its parts are one path's levels, unless any is a path itself."""
    several = F.exists(parts, lambda part: part.contains(">") | _json_list(part).isNotNull())
    each = F.transform(parts, lambda part: F.coalesce(F.array_join(_json_list(part), " > "), part))
    paths = F.when(several, each).otherwise(F.array(F.array_join(parts, " > ")))
    return F.when(parts.isNotNull(), F.filter(paths, lambda path: path != ""))


def _or_text(paths: Column, text: Column) -> Column:
    """Return the paths listed in a text, or else the text. A broken nested list gives null."""
    # `["A >> B"]` is a path as it stands, and generated product ids depend on its spelling.
    wrapped = text.startswith('["') & ~text.rlike(r",\s*'") & (F.array_size(paths) == 1)
    return F.coalesce(F.when(~wrapped, paths), F.when(~text.rlike(NESTED_LIST), F.array(text)))


def _json_list(text: Column) -> Column:
    """Return the parts of a list as JSON or Python prints it, or null. Inner lists stay text."""
    return F.when(F.ltrim(text).startswith("["), F.from_json(text, "array<string>"))


def _vector(field: Field) -> Column:
    if field.listed:
        vector = field.value.try_cast("array<float>")
    else:
        vector = F.from_json(field.text, "array<float>")
    # Spark sorts NaN above infinity, and `array_contains` is null when a list holds a null.
    infinity = F.lit(float("inf")).cast("float")
    finite = (F.array_max(vector) < infinity) & ~F.array_contains(vector, -infinity)
    return F.when((F.size(vector) <= VECTOR_WIDTH) & finite, vector)


ID = Kind(
    _id,
    f"an unrounded whole number, or UTF-8 text of at most {ID_CHARACTERS:,} characters",
    textual=True,
)
TEXT = Kind(lambda field: field.text, "text", textual=True)
TEXTS = Kind(_texts, "a list, or text", textual=True)
PATH = Kind(_path, f"a path of at most {TREE_DEPTH} levels", textual=True)
PATHS = Kind(_paths, f"a path of at most {TREE_DEPTH} levels, or a JSON list of them", textual=True)
NUMBER = Kind(_number, "a number that reads only one way (see `decimal_mark`)")
TIME = Kind(_time, "a time that reads only one way (see `timestamp_format`)")
TAGS = Kind(_tags, "a list, or text", textual=True)
VECTOR = Kind(_vector, f"a list of finite numbers, at most {VECTOR_WIDTH:,}")
LATITUDE, LONGITUDE = _degrees(90), _degrees(180)
