"""The columns of each source."""

from npr_spark.config.sources import Likes
from npr_spark.ingest.kinds import (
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
    event_among,
)
from npr_spark.ingest.parsing import Layout

LIKES = Layout({"user_id": ID, "item_id": ID, "timestamp": TIME}, required=["user_id", "item_id"])
USERS = Layout({"user_id": ID, "attributes": TEXTS}, required=["user_id"])
ITEMS = Layout(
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
PHOTOS = Layout(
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
PRODUCTS = Layout(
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
TAXONOMY = Layout({"path": PATH, "description": TEXT}, required=["path"])
BRANDS = Layout({"category": TEXT, "brand": TEXT, "description": TEXT}, required=["brand"])
LISTS = Layout(
    {"user_id": ID, "rank": NUMBER, "item_id": ID},
    required=["user_id", "rank", "item_id"],
    key=["user_id", "rank"],
)
EXCLUSIONS = Layout(
    {"user_id": ID, "item_id": ID, "owner_id": ID}, required=["user_id"], strict=True
)
JUDGEMENTS = Layout(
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


def likes(source: Likes) -> Layout:
    """Return LIKES, with the columns of ratings, weights and events that the config explains."""
    explained = {}
    if source.min_rating is not None:
        explained["rating"] = NUMBER
    if source.has_weights():
        explained["weight"] = NUMBER
    if source.events:
        explained["event"] = event_among(source.events)
    # In a log of events, an undo must count even though it has no rating or weight.
    required = ["event"] if source.events else list(explained)
    return Layout({**LIKES.kinds, **explained}, required=[*LIKES.required, *required])


def ids(*columns: str) -> Layout:
    return Layout(dict.fromkeys(columns, ID), required=columns)


def tags_by(key: str) -> Layout:
    return Layout({key: ID, "tags": TAGS}, required=[key])
