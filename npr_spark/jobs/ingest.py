"""Sources to the `likes`, `items` and `users` tables."""

import logging
from collections.abc import Mapping, Sequence
from uuid import uuid4

from pyspark.sql import DataFrame

from npr_spark.config.checks import check_sources
from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.sources import read_source, reading
from npr_spark.transforms import catalog, parsing

log = logging.getLogger(__name__)


def ingest(workspace: Workspace) -> None:
    """Every source is checked before any table is replaced."""
    check_sources(workspace.config)
    sources, limits = workspace.config.sources, workspace.config.ingest
    assert sources.likes
    likes = _load(workspace, sources.likes, catalog.LIKES, ["user_id", "item_id"])
    items = users = None
    if sources.items:
        items = _load(workspace, sources.items, catalog.ITEMS, ["item_id"], key="item_id")
        likes, items = catalog.with_same_id_type(likes, items, "item_id")
        if ("latitude" in items.columns) != ("longitude" in items.columns):
            raise DataError(f"{sources.items} needs both latitude and longitude, or neither")
        if likes.join(items, "item_id", "semi").isEmpty():
            raise DataError(f"no item_id of {sources.likes} is in {sources.items}")
    if sources.users:
        users = _load(workspace, sources.users, catalog.USERS, ["user_id"], key="user_id")
        likes, users = catalog.with_same_id_type(likes, users, "user_id")

    in_catalog = catalog.with_at_least(catalog.once_each(likes), "item_id", limits.min_item_likes)
    kept = catalog.with_at_least(in_catalog, "user_id", limits.min_user_likes)
    if max(limits.min_item_likes, limits.min_user_likes) > 1 and kept.isEmpty():
        raise DataError("no likes are left by ingest.min_item_likes and ingest.min_user_likes")
    tables = {
        "likes": kept,
        "items": catalog.catalog(in_catalog, items, liked_only=limits.min_item_likes > 0),
    }
    if users is not None:
        # A dropped user's likes are gone, so a list for them could repeat what they like.
        tables["users"] = users.join(in_catalog.join(kept, "user_id", "anti"), "user_id", "anti")

    notes = {"lineage": {"ingest": uuid4().hex}}
    for name, rows in tables.items():
        workspace.warehouse.write(name, rows, notes)
    log.info("wrote %s", ", ".join(tables))


def _load(
    workspace: Workspace,
    source: Source,
    kinds: Mapping[str, parsing.Kind],
    required: Sequence[str],
    key: str | None = None,
) -> DataFrame:
    with reading(source):
        raw = read_source(workspace.spark, source, required, kinds)
        parsed = parsing.parse(raw, kinds, required, source.timestamp_format)
        return parsing.checked(parsed, str(source), key)
