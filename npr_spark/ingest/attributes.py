"""Users' attributes, as lists of values such as `country=FR`."""

import logging

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

LEAST_USERS, MOST_VALUES = 10, 256

log = logging.getLogger(__name__)


def can_be_an_attribute(kind: T.DataType) -> bool:
    single = kind.elementType if isinstance(kind, T.ArrayType) else kind
    return isinstance(single, T.StringType | T.NumericType | T.BooleanType)


def named_values(name: str, value: Column, kind: T.DataType) -> Column:
    """A cell that is a list, or text with `|` in it, has several values."""
    listed = isinstance(kind, T.ArrayType)
    texts = value.cast("array<string>") if listed else F.split(value.cast("string"), r"\|")
    given = F.filter(F.coalesce(texts, F.array()), lambda text: F.trim(text) != "")
    return F.transform(given, lambda text: F.concat(F.lit(f"{name}="), F.trim(text)))


def with_common_attributes(users: DataFrame) -> DataFrame:
    """A row for each user. Only values that many share are kept, so none singles anyone out."""
    if "attributes" not in users.columns:
        return users.distinct()
    held = users.select("user_id", F.explode("attributes").alias("value")).distinct()
    counts = held.groupBy("value").count().where(F.col("count") >= LEAST_USERS)
    common = [row.value for row in counts.orderBy(F.desc("count"), "value").take(MOST_VALUES)]
    if not common:
        return users.select("user_id").distinct()
    log.info("attributes: %s", ", ".join(sorted({value.partition("=")[0] for value in common})))
    kept = F.flatten(F.collect_list(F.array_intersect("attributes", F.lit(common))))
    return users.groupBy("user_id").agg(F.sort_array(F.array_distinct(kept)).alias("attributes"))


def by_user_index(users: DataFrame, split: DataFrame) -> DataFrame:
    indices = split.select("user_id", "user").distinct()
    return users.join(indices, "user_id").select("user", "attributes")
