"""The YFCC100M data set's files (Thomee et al. 2016), in either of their layouts."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.ingest.parsing import FAULT

SHORT = (
    *("photo_id", "user_id", "nickname", "taken", "uploaded", "device", "title", "description"),
    *("tags", "machine_tags", "longitude", "latitude", "accuracy", "page_url", "download_url"),
    *(
        "licence",
        "licence_url",
        "server",
        "farm",
        "secret",
        "original_secret",
        "extension",
        "video",
    ),
)
LAYOUTS = {len(names): names for names in (SHORT, ("line", SHORT[0], "hash", *SHORT[1:]))}
ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " ", "&amp;": "&"}


def yfcc_photos(raw: DataFrame, origin: str) -> DataFrame:
    """Decoded, without the videos, and with the names that items and photos both look for."""
    if not (names := LAYOUTS.get(len(raw.columns) - 1)):
        raise DataError(f"{origin} has {len(raw.columns) - 1} columns. YFCC100M has 23 or 25.")
    rows = raw.toDF(*names, FAULT).where(~F.col("video").eqNullSafe("1"))
    unplaced = F.lit(True)
    for name in ("latitude", "longitude"):
        unplaced &= F.col(name).try_cast("double").eqNullSafe(-1)
    html = F.regexp_replace(_decoded(F.col("description")), "<[^<>]*>", " ")
    for entity, character in ENTITIES.items():
        html = F.replace(html, F.lit(entity), F.lit(character))
    return rows.withColumns(
        {name: _decoded(F.col(name)) for name in ("nickname", "device", "title")}
        # A tag may hold an encoded comma, so they are split first.
        | {name: F.transform(F.split(name, ","), _decoded) for name in ("tags", "machine_tags")}
        | {name: F.when(~unplaced, F.col(name)) for name in ("latitude", "longitude")}
        | {"description": F.trim(F.regexp_replace(html, r"\s+", " "))}
        | {"item_id": F.col("photo_id"), "owner_id": F.col("user_id")}
        | dict.fromkeys(("created_at", "timestamp"), F.col("uploaded"))
    )


def _decoded(text: Column) -> Column:
    return F.coalesce(F.try_url_decode(text), text)
