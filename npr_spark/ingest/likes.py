"""Turning events into likes, and matching them with the items and the users."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import Items, Likes, Sources
from npr_spark.errors import DataError
from npr_spark.ingest.id_joins import (
    Overlap,
    among,
    overlap,
    require_shared_ids,
    with_same_id_type,
)

MAX_MISSING_SHARE = 0.3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MatchedLikes:
    """The likes, items and users, with ids of the same types."""

    likes: DataFrame
    """Each like that passes the sources' conditions, once."""
    items: DataFrame | None
    users: DataFrame | None
    like_count: int
    missing_items: int
    """How many liked items the items source lacks, if there is one."""


def match_likes(source: Likes, sources: Sources, loaded: Mapping[str, DataFrame]) -> MatchedLikes:
    """Apply each source's conditions to the likes, and refuse sources that do not fit together.

    `loaded` has the usable rows of `likes`, and of `items` and `users` if there are any.
    """
    likes, items, users = loaded["likes"], loaded.get("items"), loaded.get("users")
    if sources.items and items is not None:
        likes, items = with_same_id_type(likes, items, "item_id")
        if sources.items.is_filtered():
            likes = among(likes, items, "item_id")
    if sources.users and users is not None:
        likes, users = with_same_id_type(likes, users, "user_id")
        if sources.users.is_filtered():
            require_shared_ids("user_id", (source, likes), (sources.users, users))
            likes = among(likes, users, "user_id")
        elif among(likes, users, "user_id").isEmpty():
            log.warning("no user_id of %s is in %s", source, sources.users)

    undoing = source.undoing_events()
    likes = not_undone(likes, F.col("event").isin(undoing)) if undoing else _once_each(likes)
    likes = likes.localCheckpoint(eager=False)  # it is counted, written, and gives the catalog
    if sources.items and items is not None:
        liked = overlap(likes, items, "item_id")
        if liked.missing == liked.ids:
            require_shared_ids("item_id", (source, loaded["likes"]), (sources.items, items))
        _require_few_missing(liked, sources.items)
        like_count, missing_items = liked.rows, liked.missing
    else:
        like_count, missing_items = likes.count(), 0
    if not like_count:
        raise DataError(f"no like of {source} is left by its events and the sources' conditions")
    return MatchedLikes(likes, items, users, like_count, missing_items)


def _once_each(likes: DataFrame) -> DataFrame:
    """Return each like once, with the time when it was first given."""
    if "timestamp" not in likes.columns:
        return likes.select("user_id", "item_id").distinct()
    return likes.groupBy("user_id", "item_id").agg(F.min("timestamp").alias("timestamp"))


def not_undone(events: DataFrame, is_undo: Column) -> DataFrame:
    """Return each like that stands once, with the time of the first like after the last undo.

    Where times are equal or missing, the order cannot be told, and the undo wins.
    """
    pairs, time = events.groupBy("user_id", "item_id"), F.col("timestamp")
    if "timestamp" not in events.columns:
        return pairs.agg(F.bool_or(is_undo).alias("undone")).where("NOT undone").drop("undone")
    found = pairs.agg(
        F.collect_list(F.when(~is_undo, time)).alias("liked_at"),
        F.max(F.when(is_undo, time)).alias("undone_at"),
        F.bool_or(is_undo & time.isNull()).alias("undated_undo"),
    )
    never_undone = F.col("undone_at").isNull()
    since = F.array_min(F.filter("liked_at", lambda at: never_undone | (at > F.col("undone_at"))))
    standing = found.where(~F.col("undated_undo") & (never_undone | since.isNotNull()))
    return standing.select("user_id", "item_id", since.alias("timestamp"))


def with_at_least(likes: DataFrame, column: str, count: int) -> DataFrame:
    """Return the likes of the users, or of the items, that have this many."""
    if count <= 1:
        return likes
    return among(likes, likes.groupBy(column).count().where(F.col("count") >= count), column)


def _require_few_missing(liked: Overlap, source: Items) -> None:
    found = (
        f"{source} lacks {liked.missing:,} of the {liked.ids:,} liked items, such as "
        f"{liked.example!r}"
    )
    if source.missing_items is None and liked.missing > MAX_MISSING_SHARE * liked.ids:
        raise DataError(
            f"{found}. If its export is whole, set sources.items.missing_items: `hide` if they "
            "are gone from the site and must never be listed, or `list` if it describes only some "
            "of the site's items."
        )
    if liked.missing and source.missing_items != "list":
        log.info("%s. They will not be listed.", found)
