"""Choosing a source's rows and columns. Only `where` and `expressions` are read as SQL."""

import re
from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import Source, Users
from npr_spark.errors import ConfigError, DataError
from npr_spark.ingest.attributes import can_be_an_attribute, named_values
from npr_spark.ingest.kinds import TAGS, Field
from npr_spark.ingest.parsing import FAULT, NO_FAULT, Layout


def plain(name: str) -> str:
    """`User ID` and `userId` are both `user_id`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def named(column: str) -> Column:
    """A column by its name, whatever that holds."""
    return F.col(f"`{column.replace('`', '``')}`")


def shown_names(columns: Sequence[str]) -> list[str]:
    """Return column names to print: none if they look like a row of a file with no header."""
    is_data = any(re.search(r".@|^[-+\d.:/ ]+$", name) for name in columns)
    return [] if is_data else list(columns[:20])


def required_names(source: Source, layout: Layout) -> list[str]:
    """What the source's header must have."""
    ours = (name for name in layout.required if name not in source.expressions)
    return [theirs for name in ours for theirs in source.names_of(name)]


def where_applied(raw: DataFrame, source: Source) -> DataFrame:
    """Return the rows that pass the source's `where`, and the broken ones, with FAULT."""
    rows = raw if FAULT in raw.columns else raw.withColumn(FAULT, F.expr(NO_FAULT))
    if not source.where:
        return rows
    # The user's SQL might fail on a broken row.
    return rows.where(F.when(F.col(FAULT).isNull(), F.expr(source.where)).otherwise(True))


def selected(raw: DataFrame, source: Source, layout: Layout) -> DataFrame:
    """The source's values under our names, and FAULT."""
    given = {*source.columns, *(() if isinstance(source, Users) else source.expressions)}
    if unknown := sorted(given - set(layout.kinds)):
        raise ConfigError(f"{source} can give {', '.join(layout.kinds)}, but not {unknown[0]}")
    rows, sound = where_applied(raw, source), F.col(FAULT).isNull()
    made = {name: F.when(sound, F.expr(sql)) for name, sql in source.expressions.items()}
    chosen = {}
    for name in layout.kinds:
        if name in made:
            chosen[name] = made.pop(name)
        elif name == "attributes" and isinstance(source, Users):
            chosen |= _attributes(rows, source, made)
        elif fields := _fields(rows, source, name, name in layout.required):
            chosen[name] = named(fields[0].name) if len(fields) == 1 else _all_tags(fields, source)
    return rows.select(*(value.alias(name) for name, value in chosen.items()), FAULT)


def _fields(rows: DataFrame, source: Source, name: str, required: bool) -> list[T.StructField]:
    found = []
    for wanted in source.names_of(name):
        matches = [field for field in rows.schema if plain(field.name) == plain(wanted)]
        if name in source.columns:
            matches = [field for field in matches if field.name == wanted] or matches
        if len(matches) > 1:
            both = " and ".join(field.name for field in matches)
            raise DataError(f"{source}: {both} could both be {name}. Name one under `columns`.")
        if not matches and (required or name in source.columns):
            names = rows.drop(FAULT).columns
            has = shown_names(names) or ("values in its first row" if names else "none")
            raise DataError(
                f"{source} has no column {wanted}; it has {has}. Name yours under `columns`, or "
                "all under `header` if it has none. `options` sets the separator or the encoding."
            )
        found += matches
    return found


def _all_tags(fields: Sequence[T.StructField], source: Source) -> Column:
    each = (TAGS.parse(Field(named(field.name), field.dataType, source)) for field in fields)
    return F.array_distinct(F.concat(*(F.coalesce(tags, F.array()) for tags in each)))


def _attributes(rows: DataFrame, source: Users, made: dict[str, Column]) -> dict[str, Column]:
    """Return the attributes that the config names. An expression replaces its namesake column."""
    chosen = list(made) if source.attributes is None else source.attributes
    if not chosen:
        return {}
    replaced = {plain(name) for name in (*made, *source.names_of("user_id"))}
    columns = {name: named(name) for name in rows.columns if plain(name) not in replaced} | made
    types = [field.dataType for field in rows.select(*columns.values()).schema]
    usable = {
        plain(name): named_values(name, value, kind)
        for (name, value), kind in zip(columns.items(), types, strict=True)
        if can_be_an_attribute(kind)
    }
    if missing := [name for name in chosen if plain(name) not in usable]:
        raise DataError(f"{source} has no column {missing[0]} that can be an attribute")
    return {"attributes": F.concat(*(usable[plain(name)] for name in chosen))}
