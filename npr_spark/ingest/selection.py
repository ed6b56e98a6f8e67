"""Choosing a source's rows and columns. Only `where` and `expressions` are read as SQL."""

from collections.abc import Collection, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.config.sources import BoundingBox, Items, Likes, Source, Users
from npr_spark.errors import ConfigError, DataError
from npr_spark.ingest.attributes import attribute_values
from npr_spark.ingest.column_types import TAGS, RawColumn
from npr_spark.ingest.headers import normalized, printable_names
from npr_spark.ingest.parsing import ERROR, FILE, row_error
from npr_spark.ingest.schemas import Schema


def column_named(name: str) -> Column:
    """Return the column of this name, even one with dots or backticks in it."""
    return F.col(f"`{name.replace('`', '``')}`")


def apply_where(raw: DataFrame, source: Source) -> DataFrame:
    """Return the rows that pass the source's `where`, and the broken ones, with ERROR."""
    if ERROR not in raw.columns:
        raw = raw.withColumn(ERROR, row_error(F.lit(None).cast("string")))
    if not source.where:
        return raw
    # The user's SQL might fail on a broken row.
    return raw.where(F.when(F.isnull(ERROR), F.expr(source.where)).otherwise(True))


def select_columns(rows: DataFrame, source: Source, schema: Schema, file: Column) -> DataFrame:
    """Return the source's values under our names, with ERROR and FILE."""
    named = {*source.columns, *(() if isinstance(source, Users) else source.expressions)}
    if unknown := sorted(named - set(schema.columns)):
        raise ConfigError(f"{source} can give {', '.join(schema.columns)}, but not {unknown[0]}")
    computed = {
        name: F.when(F.isnull(ERROR), F.expr(sql)) for name, sql in source.expressions.items()
    }
    chosen = {}
    for name in schema.columns:
        if name in computed:
            chosen[name] = computed.pop(name)
        elif name == "attributes" and isinstance(source, Users):
            chosen |= _attributes(rows, source, computed)
        elif fields := _matching_fields(rows, source, name, name in schema.required):
            is_single = len(fields) == 1
            chosen[name] = column_named(fields[0].name) if is_single else _all_tags(fields, source)
    chosen[FILE] = file
    return rows.select(*(value.alias(name) for name, value in chosen.items()), ERROR)


def is_wanted(source: Source, columns: Collection[str]) -> Column:
    """Return the condition that a source's own settings put on its parsed rows."""
    if isinstance(source, Likes):
        if source.min_rating is not None and "rating" not in columns:
            raise DataError(f"{source} needs a rating column for min_rating. See `columns`.")
        return _is_like_or_undo(source)
    if isinstance(source, Items) and source.bounding_box:
        if not {"latitude", "longitude"} <= set(columns):
            raise DataError(f"{source} needs latitude and longitude columns for a bounding_box")
        return _is_inside(source.bounding_box)
    return F.lit(True)


def _is_like_or_undo(source: Likes) -> Column:
    like = F.lit(True)
    if source.min_rating is not None:
        like &= F.col("rating") >= source.min_rating
    if source.has_weights():
        like &= F.col("weight") > 0
    if not source.events:
        return like
    event = F.col("event")
    return (like & event.isin(source.liking_events())) | event.isin(source.undoing_events())


def _is_inside(box: BoundingBox) -> Column:
    east_of, west_of = F.col("longitude") >= box.west, F.col("longitude") <= box.east
    across = (east_of & west_of) if box.west <= box.east else (east_of | west_of)
    return F.col("latitude").between(box.south, box.north) & across


def _matching_fields(
    rows: DataFrame, source: Source, name: str, required: bool
) -> list[T.StructField]:
    """Return the source's columns for one of ours. Only `tags` may have several."""
    found = []
    for wanted in source.names_of(name):
        matches = [field for field in rows.schema if normalized(field.name) == normalized(wanted)]
        if name in source.columns:
            matches = [field for field in matches if field.name == wanted] or matches
        if len(matches) > 1:
            both = " and ".join(field.name for field in matches)
            raise DataError(f"{source}: {both} could both be {name}. Name one under `columns`.")
        if not matches and (required or name in source.columns):
            names = rows.drop(ERROR).columns
            has = printable_names(names) or ("values in its first row" if names else "none")
            raise DataError(
                f"{source} has no column {wanted}; it has {has}. Name yours under `columns`, or "
                "all under `header` if it has none. `options` sets the separator or the encoding."
            )
        found += matches
    return found


def _all_tags(fields: Sequence[T.StructField], source: Source) -> Column:
    each = (TAGS.parse(RawColumn(column_named(x.name), x.dataType, source)) for x in fields)
    return F.array_distinct(F.concat(*(F.coalesce(tags, F.array()) for tags in each)))


def _attributes(rows: DataFrame, source: Users, computed: dict[str, Column]) -> dict[str, Column]:
    """Return the attributes that the config names. An expression replaces its namesake column."""
    chosen = list(computed) if source.attributes is None else source.attributes
    if not chosen:
        return {}
    replaced = {normalized(name) for name in (*computed, *source.names_of("user_id"))}
    columns = {x: column_named(x) for x in rows.columns if normalized(x) not in replaced} | computed
    fields = rows.select(*columns.values()).schema
    values = {
        normalized(name): attribute_values(name, column, field.dataType)
        for (name, column), field in zip(columns.items(), fields, strict=True)
        if normalized(name) in map(normalized, chosen)
    }
    lists = []
    for name in chosen:
        if (found := values.get(normalized(name))) is None:
            raise DataError(f"{source} has no column {name} that can be an attribute")
        lists.append(found)
    return {"attributes": F.concat(*lists)}
