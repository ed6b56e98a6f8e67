"""Recognising the columns that say whether a row is a like: ratings, weights and kinds of event."""

import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import UNDO, Likes
from npr_spark.errors import DataError
from npr_spark.ingest.headers import normalized
from npr_spark.ingest.parsing import ERROR, SHOWN_CHARACTERS
from npr_spark.ingest.selection import column_named

SHOWN_VALUES = 30
GOOD_RATING = 0.75  # of the highest, for a draft: 4 of 5, or 8 of 10
# Each is matched with a whole name, in lower case and with `_` between its words.
ROLES = {
    "rating": r"(\w+_)?(rating|star|score|vote|grade)s?(_value)?|rate|overall",
    "weight": (
        r"(\w+_)?(weight|strength|confidence|preference|relevance)s?|value|quantity|qty|count|cnt"
        r"|(n_|num_)?(play|view|click|listen|visit)(s|_?count)"
    ),
    "event": (
        r"(\w+_)?(event|action|activity|interaction|behaviou?r|reaction|feedback|engagement|verb"
        r"|operation)s?(_?(type|name|kind|code)(_id)?)?|(like_|fave_|vote_)?(type|kind|status|state)"
        r"|op|label|(is_?)?(liked?|faved?|favou?rited?|click(ed)?|active)"
    ),
    "removal": r"(is_?)?((un|dis)liked?|unfaved?|deleted|removed)",
}
RULES = {
    "rating": "Ratings below min_rating are not likes.",
    "weight": "Weights of 0 or less are not likes.",
    "event": "An event above 0 is a like, one at 0 is not, and undo takes earlier likes back.",
}
LIKING = r"like|fav|love|heart|star(red)?$|save|bookmark|upvote|thumbs?.?up|true$|yes$"
UNDOING = rf"(un|remove|delete|cancel).?({LIKING})|({LIKING}).*(remove|delete|cancel|undo)"


def role_of(column: str) -> str | None:
    """Return the key of ROLES that a column's name suggests, if any."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.partition(":")[0])  # RecBole adds `:float`
    words = "_".join(re.findall("[a-z0-9]+", name.lower()))
    return next((role for role, names in ROLES.items() if re.fullmatch(names, words)), None)


def is_harmless(role: str, values: Sequence[str]) -> bool:
    """Return whether a column's distinct values leave no doubt that each row is a like."""
    if role == "removal":
        return all(value.lower() in ("", "false", "no", "0") for value in values)
    if len(values) != 1 or values[0] == "":
        return len(values) <= 1
    number = _number(values[0])
    if role == "event" or number is None:
        return _event_meaning(values[0]) == 1
    return number > 0


def draft(role: str, values: Sequence[str]) -> tuple[str, dict[str, object]] | None:
    """Guess a column's meaning from its values. Return our name for it and its settings.

    Return None if `events` cannot express it: a flag that removes rows, or too many values.
    """
    given = list(filter(None, values))
    numbers = [number for number in map(_number, given) if number is not None]
    if role == "weight" and len(numbers) > len(given) / 2:
        return role, {}
    if role == "rating" and len(numbers) > len(given) / 2:
        good = [number for number in numbers if number >= GOOD_RATING * max(numbers) > 0]
        return role, {"min_rating": min(good, default=1)}
    if role == "removal" or len(given) > SHOWN_VALUES:
        return None
    names = sorted({re.sub(r"^(-?\d+)\.0$", r"\1", value.lower()) for value in given})
    if any(number > 1 for number in numbers):  # nothing tells which code is a like
        return "event", {"events": dict.fromkeys(names, 0)}
    return "event", {"events": {name: _event_meaning(name) for name in names}}


def finds_likes(settings: Mapping[str, object]) -> bool:
    """Return whether a draft takes any row for a like."""
    events = settings.get("events")
    return not isinstance(events, dict) or 1 in events.values()


def setting_lines(settings: Mapping[str, object]) -> list[str]:
    """Return a line of YAML for each setting."""
    return [f"{name}: {json.dumps(x, ensure_ascii=False)}" for name, x in settings.items()]


def require_explained(raw: DataFrame, source: Likes, read: Collection[str]) -> None:
    """Refuse likes with a column of ratings, weights or events that the config does not explain.

    `raw` has the source's own columns and ERROR, and is read only if there is such a column.
    `read` are our columns that the config has it give.
    """
    for path, role in _unexplained(raw.schema, source, read):
        column = column_named(path[0])
        for name in path[1:]:
            column = column[name]
        text = F.substring(F.trim(column.cast("string")), 1, SHOWN_CHARACTERS)
        rows = raw.where(F.isnull(ERROR)).select(F.coalesce(text, F.lit("")).alias("value"))
        counts = rows.groupBy("value").count()
        values = [row.value for row in counts.orderBy(F.desc("count"), "value").take(SHOWN_VALUES)]
        if path[0] in source.columns.values() or not is_harmless(role, values):
            raise DataError(_refusal(source, read, path, role, values))


def _unexplained(
    schema: T.StructType, source: Likes, read: Collection[str]
) -> Iterator[tuple[list[str], str]]:
    """Yield the path and the likely role of each column that needs a meaning."""
    settled = set(map(normalized, [*source.header_names(read), *source.ignore]))
    # A role that `columns` names still needs its `min_rating` or `events`.
    named_roles = {normalized(source.names_of(r)[0]): r for r in ROLES if r in source.columns}
    sql = re.sub(r"'[^']*'", "", " ".join([source.where or "", *source.expressions.values()]))
    for path in _leaves(schema):
        name = ".".join(path)
        role = named_roles.get(normalized(name)) or role_of(name)
        in_sql = re.search(rf"(?i)(?<!\w){re.escape(path[-1])}(?!\w)", sql)
        if role and normalized(name) not in settled and not in_sql:
            yield path, role


def _leaves(schema: T.StructType) -> Iterator[list[str]]:
    """Yield the path of each column or nested field that holds single values."""
    for field in schema:
        if field.name == ERROR:
            continue
        if isinstance(field.dataType, T.StructType):
            yield from ([field.name, *path] for path in _leaves(field.dataType))
        elif not isinstance(field.dataType, T.ArrayType | T.MapType):
            yield [field.name]


def _refusal(
    source: Likes, read: Collection[str], path: Sequence[str], role: str, values: Sequence[str]
) -> str:
    name, guessed = ".".join(path), draft(role, values)
    shown = ", ".join(map(repr, sorted(values))) + (", ..." if len(values) == SHOWN_VALUES else "")
    (ignore,) = setting_lines({"ignore": [*source.ignore, name]})
    advice = f"Choose the likes with a `where` on {name}"
    if guessed and guessed[0] not in read:
        ours, settings = guessed
        key = "columns" if len(path) == 1 else "expressions"
        others = {column: x for column, x in getattr(source, key).items() if x != name}
        lines = setting_lines({key: others | {ours: name}} | settings)
        advice = (
            f"Say what it means under sources.likes, as in `{'` and `'.join(lines)}`. "
            f"{RULES[ours]} Or choose the likes with a `where` on {name}"
        )
    return (
        f"{source}: its column {name} holds {shown}, so some rows may not be likes. {advice}, or "
        f"add `{ignore}` if it does not decide what is a like."
    )


def _event_meaning(value: str) -> int | str:
    """Guess 1, 0 or `undo` for an event. What is not plainly a like gets 0."""
    if re.match(UNDOING, value.lower()):
        return UNDO
    return int(bool(re.match(LIKING, value.lower())) or _number(value) == 1)


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
