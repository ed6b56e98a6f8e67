"""Matching the likes with the items and the users, for `ingest` and for `check`."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from npr_spark.config.sources import UNDO, Items, Likes, Sources
from npr_spark.errors import DataError
from npr_spark.ingest import catalog
from npr_spark.ingest.conditions import is_undo
from npr_spark.ingest.intake import require_shared_ids

MOST_MISSING = 0.3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LikeSources:
    """The three sources, with ids of the same types."""

    likes: DataFrame
    """Each like that passes the sources' conditions, once."""
    items: DataFrame | None
    users: DataFrame | None
    like_count: int


def matched(source: Likes, sources: Sources, read: Mapping[str, DataFrame]) -> LikeSources:
    """Apply each source's conditions to the likes, and refuse sources that do not fit together.

    `read` has the usable rows of `likes`, and of `items` and `users` if there are any.
    """
    likes, items, users = read["likes"], read.get("items"), read.get("users")
    if sources.items and items is not None:
        likes, items = catalog.with_same_id_type(likes, items, "item_id")
        if sources.items.is_filtered():
            likes = catalog.among(likes, items, "item_id")
    if sources.users and users is not None:
        likes, users = catalog.with_same_id_type(likes, users, "user_id")
        if sources.users.is_filtered():
            require_shared_ids("user_id", (source, likes), (sources.users, users))
            likes = catalog.among(likes, users, "user_id")
        elif catalog.among(likes, users, "user_id").isEmpty():
            log.warning("no user_id of %s is in %s", source, sources.users)

    undoing = UNDO in source.events.values()
    likes = catalog.not_undone(likes, is_undo(source)) if undoing else catalog.once_each(likes)
    likes = likes.localCheckpoint(eager=False)  # it is counted, written, and gives the catalog
    if sources.items and items is not None:
        counts = _counts(likes, items)
        if counts.missing == counts.liked:
            require_shared_ids("item_id", (source, read["likes"]), (sources.items, items))
        _require_few_missing(counts, sources.items)
        like_count = counts.likes
    else:
        like_count = likes.count()
    if not like_count:
        raise DataError(f"no like of {source} is left by its events and the sources' conditions")
    return LikeSources(likes, items, users, like_count)


def _counts(likes: DataFrame, items: DataFrame) -> Row:
    """Count the `likes`, the `liked` items and those of them that are `missing`, in one pass."""
    known = items.select("item_id", F.lit(True).alias("known"))
    liked = likes.groupBy("item_id").count().join(known, "item_id", "left")
    missing = F.when(F.col("known").isNull(), F.col("item_id"))
    return liked.agg(
        F.sum("count").alias("likes"),
        F.count("*").alias("liked"),
        F.count(missing).alias("missing"),
        F.min(missing).alias("example"),
    ).collect()[0]


def _require_few_missing(counts: Row, source: Items) -> None:
    found = (
        f"{source} lacks {counts.missing:,} of the {counts.liked:,} liked items, such as "
        f"{counts.example!r}"
    )
    if source.missing_items is None and counts.missing > MOST_MISSING * counts.liked:
        raise DataError(
            f"{found}. If its export is whole, set sources.items.missing_items: `hide` if they "
            "are gone from the site and must never be listed, or `list` if it describes only some "
            "of the site's items."
        )
    if counts.missing and source.missing_items != "list":
        log.info("%s. They will not be listed.", found)
