"""The columns that each source may have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from npr_spark.config.sources import Likes, Source
from npr_spark.ingest.column_types import (
    ID,
    LATITUDE,
    LONGITUDE,
    NUMBER,
    PATH,
    PATHS,
    TAGS,
    TEXT,
    TEXTS,
    TIME,
    VECTOR,
    ColumnType,
    event_among,
)


@dataclass(frozen=True)
class Schema:
    """The columns that a source may have, with their types."""

    columns: Mapping[str, ColumnType]
    required: Sequence[str]
    key: Sequence[str] = ()
    """Rows that agree in these columns must agree in all."""
    strict: bool = False
    """Whether a bad optional value makes the whole row unusable."""


LIKES = Schema({"user_id": ID, "item_id": ID, "timestamp": TIME}, required=["user_id", "item_id"])
USERS = Schema({"user_id": ID, "attributes": TEXTS}, required=["user_id"])
ITEMS = Schema(
    {
        "item_id": ID,
        "latitude": LATITUDE,
        "longitude": LONGITUDE,
        "tags": TAGS,
        "title": TEXT,
        "description": TEXT,
        "visual": VECTOR,
        "image": TEXT,
        "owner_id": ID,
        "category": PATHS,
        "created_at": TIME,
    },
    required=["item_id"],
    key=["item_id"],
)
PHOTOS = Schema(
    {
        "photo_id": ID,
        "user_id": ID,
        "page_id": ID,
        "timestamp": TIME,
        "tags": TAGS,
        "title": TEXT,
        "comments": TEXTS,
        "visual": VECTOR,
        "image": TEXT,
    },
    required=["photo_id", "user_id"],
    key=["photo_id", "user_id"],
)
PRODUCTS = Schema(
    {
        "product_id": ID,
        "title": TEXT,
        "category": PATHS,
        "brand": TEXT,
        "description": TEXT,
        "priority": NUMBER,
    },
    required=["title"],
    key=["product_id"],
)
TAXONOMY = Schema({"path": PATH, "description": TEXT}, required=["path"])
BRANDS = Schema({"category": TEXT, "brand": TEXT, "description": TEXT}, required=["brand"])
LISTS = Schema(
    {"user_id": ID, "rank": NUMBER, "item_id": ID},
    required=["user_id", "rank", "item_id"],
    key=["user_id", "rank"],
)
EXCLUSIONS = Schema(
    {"user_id": ID, "item_id": ID, "owner_id": ID}, required=["user_id"], strict=True
)
JUDGEMENTS = Schema(
    {"user_id": ID, "product_id": ID, "judgement": TEXT},
    required=["user_id", "product_id", "judgement"],
    key=["product_id", "user_id"],
)
SOURCES = {
    "likes": LIKES,
    "items": ITEMS,
    "users": USERS,
    "photos": PHOTOS,
    "products": PRODUCTS,
    "taxonomy": TAXONOMY,
    "brands": BRANDS,
    "judgements": JUDGEMENTS,
}


def of_source(name: str, source: Source) -> Schema:
    """Return the schema of a key of `sources`, with the likes' ratings, weights and events."""
    if not isinstance(source, Likes):
        return SOURCES[name]
    feedback = {}
    if source.min_rating is not None:
        feedback["rating"] = NUMBER
    if source.has_weights():
        feedback["weight"] = NUMBER
    if source.events:
        feedback["event"] = event_among(source.events)
    # In a log of events, an undo must count even though it has no rating or weight.
    required = ["event"] if source.events else list(feedback)
    return Schema({**LIKES.columns, **feedback}, required=[*LIKES.required, *required])


def ids(*columns: str) -> Schema:
    """Return the schema of a source that has just these ids."""
    return Schema(dict.fromkeys(columns, ID), required=columns)
