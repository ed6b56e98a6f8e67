"""Which of a source's parsed rows are wanted."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import BoundingBox, Items, Likes, Source
from npr_spark.errors import DataError
from npr_spark.transforms.parsing import FAULT


def wanted_rows(parsed: DataFrame, source: Source) -> DataFrame:
    """Unusable rows stay, to be counted."""
    unusable = F.col(FAULT).isNotNull()
    if isinstance(source, Likes) and source.min_rating is not None:
        return parsed.where(unusable | (F.col("rating") >= source.min_rating)).drop("rating")
    if isinstance(source, Items) and source.bounding_box:
        if not {"latitude", "longitude"} <= set(parsed.columns):
            raise DataError(f"{source} needs latitude and longitude columns for a bounding_box")
        return parsed.where(unusable | _inside(source.bounding_box))
    return parsed


def _inside(box: BoundingBox) -> Column:
    east_of, west_of = F.col("longitude") >= box.west, F.col("longitude") <= box.east
    across = (east_of & west_of) if box.west <= box.east else (east_of | west_of)
    return F.col("latitude").between(box.south, box.north) & across
