"""Telling whether a source may have changed, without reading it."""

import re
from collections.abc import Iterable
from operator import attrgetter
from uuid import uuid4

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from npr_spark.config import Config
from npr_spark.config.nightly import CatalogFilters
from npr_spark.config.sources import Pictures, Source
from npr_spark.ids import key_of
from npr_spark.storage import files

CHANGES_BY_ITSELF = (
    r"(?i)\b(current_\w+|now|curdate|localtimestamp|unix_timestamp|rand\w*|uuid|select)\b"
)


def settings_key(config: Config, paths: Iterable[str]) -> str:
    """Return a hash of the settings at these dotted paths, and of the sources' files among them."""
    return key_of({path: _described(attrgetter(path)(config)) for path in paths})


def _described(setting: object) -> object:
    if isinstance(setting, Source):
        return source_key(setting)
    if isinstance(setting, BaseModel):
        sql = sql_key(setting.eligible) if isinstance(setting, CatalogFilters) else None
        return [sql, {name: _described(value) for name, value in setting}]
    return to_jsonable_python(setting)


def source_key(source: Source) -> str:
    """Return a hash of a source's settings, and of its files' sizes and times.

    A catalog table, a DataFrame or a remote glob has a new one each time.
    """
    places = [str(path) for path in source.local_files() or []] or [source.path or ""]
    more = []
    if isinstance(source, Pictures):
        places, more = [*places, *filter(None, [source.vectors])], source.more_tags
    listings = [(place and files.listing(place)) or uuid4().hex for place in places]
    sql = sql_key(source.where, *source.expressions.values())
    return key_of([source.model_dump(mode="json"), listings, sql, list(map(source_key, more))])


def sql_key(*expressions: str | None) -> str | None:
    """Return a new value each time for SQL that uses the clock, chance or a subquery."""
    changes = re.search(CHANGES_BY_ITSELF, " ".join(filter(None, expressions)))
    return uuid4().hex if changes else None
