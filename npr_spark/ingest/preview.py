"""What `check` shows of the sources: their first rows as ingest reads them, and how ids join."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.ingest.catalog import with_same_id_type
from npr_spark.results import ResultTable

SHOWN_ROWS, SHOWN_CHARACTERS = 3, 40
JOINS = [
    ("item_id", "likes", "items"),
    ("user_id", "likes", "users"),
    ("user_id", "photos", "likes"),
    ("product_id", "judgements", "products"),
]


def first_rows(title: str, rows: DataFrame) -> ResultTable:
    found = rows.select(*map(_shown, rows.columns)).take(SHOWN_ROWS)
    return ResultTable(title, [f"{name}\n{kind}" for name, kind in rows.dtypes], found)


def joins(sources: Mapping[str, DataFrame]) -> ResultTable:
    rows = []
    for key, ours, theirs in JOINS:
        if ours in sources and theirs in sources and key in sources[theirs].columns:
            pair = with_same_id_type(sources[ours], sources[theirs], key)
            left, right = (side.select(key).distinct() for side in pair)
            found = left.join(right.withColumn("found", F.lit(True)), key, "left")
            stray = F.min(F.when(F.col("found").isNull(), F.col(key)))
            ((total, joined, example),) = found.agg(F.count("*"), F.count("found"), stray).collect()
            rows.append([key, ours, theirs, f"{joined:,} of {total:,}", example])
    return ResultTable(
        "Ids that join", ["column", "of", "found in", "ids", "one that is not"], rows
    )


def _shown(name: str) -> Column:
    if name == "visual":
        return F.concat(F.array_size(name).cast("string"), F.lit(" values"))
    text = F.col(name).cast("string")
    cut = F.concat(F.substring(text, 1, SHOWN_CHARACTERS), F.lit("…"))
    return F.when(F.length(text) > SHOWN_CHARACTERS, cut).otherwise(text)
