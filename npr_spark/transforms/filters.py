"""Which of a source's usable rows are wanted."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import BoundingBox, Items, Likes, Source
from npr_spark.errors import DataError


def wanted_rows(rows: DataFrame, source: Source) -> DataFrame:
    if isinstance(source, Likes) and source.min_rating is not None:
        wanted = rows.where(F.col("rating") >= source.min_rating).drop("rating")
    elif isinstance(source, Items) and source.bounding_box:
        if not {"latitude", "longitude"} <= set(rows.columns):
            raise DataError(f"{source} needs latitude and longitude columns for a bounding_box")
        wanted = rows.where(_inside(source.bounding_box))
    else:
        return rows
    if wanted.isEmpty():
        raise DataError(f"no row of {source} passes its min_rating or bounding_box")
    return wanted


def _inside(box: BoundingBox) -> Column:
    east_of, west_of = F.col("longitude") >= box.west, F.col("longitude") <= box.east
    across = (east_of & west_of) if box.west <= box.east else (east_of | west_of)
    return F.col("latitude").between(box.south, box.north) & across
