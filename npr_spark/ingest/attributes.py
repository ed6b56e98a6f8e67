"""Users' attributes, as lists of values such as `country=FR`."""

import logging

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from npr_spark.ingest.catalogs import merged_lists

MIN_USERS, MAX_VALUES = 10, 256

log = logging.getLogger(__name__)


def attribute_values(name: str, value: Column, kind: T.DataType) -> Column | None:
    """Return a column as a list of `name=value`, or None if its type cannot be an attribute.

    A list, or text with `|` in it, has several values.
    """
    single = kind.elementType if isinstance(kind, T.ArrayType) else kind
    if not isinstance(single, T.StringType | T.NumericType | T.BooleanType):
        return None
    texts = F.split(value.cast("string"), r"\|") if single is kind else value.cast("array<string>")
    given = F.filter(F.coalesce(texts, F.array()), lambda text: F.trim(text) != "")
    return F.transform(given, lambda text: F.concat(F.lit(f"{name}="), F.trim(text)))


def with_common_attributes(users: DataFrame) -> DataFrame:
    """Return a row for each user, with only the values that many share: a rare one identifies."""
    if "attributes" not in users.columns:
        return users.distinct()
    held = users.select("user_id", F.explode("attributes").alias("value")).distinct()
    counts = held.groupBy("value").count().where(F.col("count") >= MIN_USERS)
    common = [row.value for row in counts.orderBy(F.desc("count"), "value").take(MAX_VALUES)]
    if not common:
        return users.select("user_id").distinct()
    log.info("attributes: %s", ", ".join(sorted({value.partition("=")[0] for value in common})))
    kept = merged_lists(F.array_intersect("attributes", F.lit(common)))
    return users.groupBy("user_id").agg(kept.alias("attributes"))


def by_user_index(users: DataFrame, split: DataFrame) -> DataFrame:
    """Return `user` and `attributes`, for the users who have an index in the split."""
    indices = split.select("user_id", "user").distinct()
    return users.join(indices, "user_id").select("user", "attributes")
