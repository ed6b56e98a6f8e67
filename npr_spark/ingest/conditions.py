"""Which of a source's usable rows are wanted."""

from collections.abc import Collection

from pyspark.sql import Column
from pyspark.sql import functions as F

from npr_spark.config.sources import UNDO, BoundingBox, Items, Likes, Source
from npr_spark.errors import DataError


def is_wanted(source: Source, columns: Collection[str]) -> Column:
    """Return the condition that a source's own settings put on its parsed rows."""
    if isinstance(source, Likes):
        if source.min_rating is not None and "rating" not in columns:
            raise DataError(f"{source} needs a rating column for min_rating. See `columns`.")
        return _is_like_or_undo(source)
    if isinstance(source, Items) and source.bounding_box:
        if not {"latitude", "longitude"} <= set(columns):
            raise DataError(f"{source} needs latitude and longitude columns for a bounding_box")
        return _inside(source.bounding_box)
    return F.lit(True)


def is_undo(source: Likes) -> Column:
    """Return whether a row takes back its user's earlier likes of its item."""
    undoing = [name for name, meaning in source.events.items() if meaning == UNDO]
    return F.col("event").isin(undoing) if undoing else F.lit(False)


def _is_like_or_undo(source: Likes) -> Column:
    like = F.lit(True)
    if source.min_rating is not None:
        like &= F.col("rating") >= source.min_rating
    if source.has_weights():
        like &= F.col("weight") > 0
    if source.events:
        like &= F.col("event").isin(source.liking_events())
    return like | is_undo(source)


def _inside(box: BoundingBox) -> Column:
    east_of, west_of = F.col("longitude") >= box.west, F.col("longitude") <= box.east
    across = (east_of & west_of) if box.west <= box.east else (east_of | west_of)
    return F.col("latitude").between(box.south, box.north) & across
