"""The protocol of `compare`: which likes are held out, and which users and lists are scored."""

from datetime import datetime

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.ingest import schemas
from npr_spark.ingest.catalogs import with_item_indices
from npr_spark.ingest.id_joins import among, with_same_id_type
from npr_spark.ingest.reader import read_source
from npr_spark.transforms.hashing import uniform
from npr_spark.workspace import Workspace


def hold_out(study: Workspace) -> pa.Table:
    """Leave only the earlier likes in the study's tables, and return the `users_to_score`."""
    config, settings, warehouse = study.config, study.config.compare, study.warehouse
    likes, items = warehouse.read("likes"), warehouse.read("items")
    is_later = _is_later(likes.rows, settings.cutoff, settings.share, config.seed)
    earlier, later = likes.rows.where(~is_later), likes.rows.where(is_later)
    users = users_to_score(earlier, later, config.evaluate.max_users)
    if named := warehouse.ingested_with(likes, "users"):
        users = users.join(named.rows, "user_id", "left")
    sampled = users.toArrow().sort_by("user_id")
    if not len(sampled) or earlier.isEmpty():
        empty_side = "before" if len(sampled) else "after"
        raise DataError(f"no like comes {empty_side} the split. See compare.cutoff.")
    warehouse.write("likes", earlier, likes.metadata)
    if settings.cutoff:
        rows = items.rows.drop("item")
        if config.ingest.keeps_only_liked_items():  # being there would tell of a later like
            rows = among(rows, earlier, "item_id")
        existing = _existing_items(rows, earlier, settings.cutoff)
        warehouse.write("items", with_item_indices(existing), items.metadata)
    return sampled


def users_to_score(known: DataFrame, truth: DataFrame, most: int) -> DataFrame:
    """Return at most this many of the users in `truth`, with the columns of `Scores.of`."""
    ids = truth.select("user_id").distinct().orderBy(uniform(0, "user_id"), "user_id").limit(most)
    likes = known.select("user_id", F.col("item_id").alias("known")).unionByName(
        truth.select("user_id", F.col("item_id").alias("truth")), allowMissingColumns=True
    )
    lists = (F.collect_list(name).alias(name) for name in ("known", "truth"))
    by_user = likes.join(F.broadcast(ids), "user_id").groupBy("user_id")
    return by_user.agg(*lists, F.count("known").alias("activity"))


def given_lists(study: Workspace, source: Source, users: pa.Table, items: DataFrame) -> pa.Table:
    """Return these users' rows of a table of lists, less the items that ingest filtered out."""
    sampled = pa.table({"user_id": users["user_id"], "row": np.arange(len(users))})
    lists, places = with_same_id_type(
        read_source(study.spark, source, schemas.LISTS, study.frames),
        study.spark.createDataFrame(sampled),
        "user_id",
    )
    listed = study.config.sources.items
    if study.config.ingest.keeps_only_liked_items() or (listed and listed.is_filtered()):
        lists = among(*with_same_id_type(lists, items, "item_id"), "item_id")
    if not len(found := lists.join(F.broadcast(places), "user_id").toArrow()):
        raise DataError(f"{source} has no list for any user who has a held-out like")
    return found


def _is_later(likes: DataFrame, cutoff: datetime | None, share: float, seed: int) -> Column:
    """Return whether a like is held out. One with no time is taken to be old."""
    if cutoff is None:
        return uniform(seed, "item_id", "user_id") < share  # not the order that `sample` hashes
    if "timestamp" not in likes.columns:
        raise DataError("compare.cutoff needs likes with a timestamp column")
    return F.coalesce(F.col("timestamp") >= cutoff, F.lit(False))


def _existing_items(items: DataFrame, likes: DataFrame, cutoff: datetime) -> DataFrame:
    """Return the items known to be there at the cutoff: liked before it, or created before it."""
    liked = likes.select("item_id", F.lit(True).alias("liked")).distinct()
    created = F.col("created_at") < cutoff if "created_at" in items.columns else F.lit(False)
    return items.join(liked, "item_id", "left").where(F.col("liked") | created).drop("liked")
