"""Our lists, MLlib ALS's and the user's own, scored on the same later likes."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import Source
from npr_spark.config.studies import ALS, Strengths
from npr_spark.core.arrays import to_matrix
from npr_spark.errors import DataError
from npr_spark.evaluation.checkpoints import POPULAR
from npr_spark.evaluation.comparison import HeldOut, Scores, comparison
from npr_spark.ingest import catalog, layouts
from npr_spark.ingest.reader import read_source
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import fit_model
from npr_spark.models.factors import Factors
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.reporting.rendering import findings_page
from npr_spark.results import ResultTable
from npr_spark.transforms import held_out
from npr_spark.transforms.als import als_factors
from npr_spark.workspace import Workspace

OURS, MLLIB = "npr-spark", "MLlib ALS"

log = logging.getLogger(__name__)


def compare(workspace: Workspace) -> list[ResultTable]:
    """It registers no model, and leaves the warehouse's own tables alone."""
    config, settings, k = workspace.config, workspace.config.compare, workspace.config.recommend.k
    side = workspace.namespace("compare")
    ingest(side)
    items_read = side.warehouse.read("items").rows
    users = _hold_out(side)
    theirs = {
        name: _brought(side, source, users, items_read) for name, source in settings.lists.items()
    }
    if theirs and not settings.cutoff:
        log.warning("lists that were made from the held-out likes are judged unfairly")

    features(side)
    sample(side)
    run = fit_model(side, "compare")
    stored, ids = run.files(), users["user_id"].to_pylist()
    items, rows = stored.item_side(), stored.rows_of(ids)
    if "attributes" in users.column_names:
        rows = rows.append_column("attributes", users["attributes"])
    rankers = {
        OURS: _scores(users, items.recommend(rows, k), k),
        POPULAR: _scores(users, items.recommend(_rows(users, pa.nulls(len(users))), k), k),
    }
    if settings.als:
        rankers[MLLIB] = _als(side, settings.als, items, users)
    for name, lists in theirs.items():
        rankers[f"your {name}" if name in rankers else name] = _scores(users, lists, k)

    found = comparison(rankers, np.asarray(pc.list_value_length(users["known"])), k)
    run.log_text("compare.html", findings_page("Comparison", found))
    run.log_params({"compare.cutoff": config.compare.cutoff or f"{settings.share:.0%} at random"})
    return found


def _hold_out(side: Workspace) -> pa.Table:
    """Leaves only the earlier likes in the tables. Returns a sample of the users to score."""
    config, settings, warehouse = side.config, side.config.compare, side.warehouse
    likes, items = warehouse.read("likes"), warehouse.read("items")
    is_later = held_out.is_later(likes.rows, settings.cutoff, settings.share, config.seed)
    earlier, later = likes.rows.where(~is_later), likes.rows.where(is_later)
    users = held_out.sampled_users(earlier, later, config.evaluate.max_users)
    if named := warehouse.ingested_with(likes, "users"):
        users = users.join(named.rows, "user_id", "left")
    sampled = users.toArrow().sort_by("user_id")
    if not len(sampled) or earlier.isEmpty():
        side_left_empty = "before" if len(sampled) else "after"
        raise DataError(f"no like comes {side_left_empty} the split. See compare.cutoff.")
    warehouse.write("likes", earlier, likes.metadata)
    if settings.cutoff:
        rows = items.rows.drop("item")
        if config.ingest.keeps_only_liked_items():  # being there would tell of a later like
            rows = catalog.among(rows, earlier, "item_id")
        existing = held_out.existing_items(rows, earlier, settings.cutoff)
        warehouse.write(
            "items", catalog.catalog(earlier, existing, liked_only=False), items.metadata
        )
    return sampled


def _brought(side: Workspace, source: Source, users: pa.Table, items: DataFrame) -> pa.Table:
    """The sampled users' rows of a table of lists, less the items that ingest filtered out."""
    sampled = pa.table({"user_id": users["user_id"], "row": np.arange(len(users))})
    lists, places = catalog.with_same_id_type(
        read_source(side.spark, source, layouts.LISTS, side.frames),
        side.spark.createDataFrame(sampled),
        "user_id",
    )
    listed = side.config.sources.items
    if side.config.ingest.keeps_only_liked_items() or (listed and listed.is_filtered()):
        lists = catalog.among(*catalog.with_same_id_type(lists, items, "item_id"), "item_id")
    if not len(found := lists.join(F.broadcast(places), "user_id").toArrow()):
        raise DataError(f"{source} has no list for any user who has a held-out like")
    return found


def _scores(users: pa.Table, lists: pa.Table, k: int) -> Scores:
    return HeldOut(users["known"], users["truth"]).scores(lists, k)


def _rows(users: pa.Table, vectors: pa.Array) -> pa.Table:
    """Rows for ItemSide. A user with no vector gets the most popular items."""
    return pa.table(
        {
            "vector": vectors.cast(pa.list_(pa.float32())),
            "likes": pa.nulls(len(users), pa.list_(pa.int32())),
            "exclude": users["known"],
        }
    )


def _als(side: Workspace, settings: ALS, ours: ItemSide, users: pa.Table) -> Scores:
    """Through our ranker, with our catalog and our most popular items for new users."""
    config, split = side.config, side.warehouse.read("split").rows

    def scores(likes: DataFrame, strengths: Strengths, asked: pa.Table) -> Scores:
        log.info("ALS with %s", strengths)
        sizes = settings.model_dump(include={"rank", "iterations"})
        by_user, by_item = als_factors(likes, seed=config.seed, **sizes, **dict(strengths))
        wanted = F.broadcast(side.spark.createDataFrame(asked.select(["user_id"])))
        found, factors = by_user.join(wanted, "user_id").toArrow(), by_item.toArrow()
        matrix = np.zeros((len(ours.item_ids), settings.rank), dtype=np.float32)
        matrix[np.asarray(factors["item"])] = to_matrix(factors["vector"], settings.rank)[0]
        vectors = found["vector"].take(pc.index_in(asked["user_id"], found["user_id"]))
        items, k = replace(ours, scorer=Factors(torch.from_numpy(matrix))), config.recommend.k
        return _scores(asked, items.recommend(_rows(asked, vectors), k), k)

    best = settings.candidates[0]
    if len(settings.candidates) > 1:
        known, truth = split.where("split != 'validation'"), split.where("split = 'validation'")
        if len(judges := held_out.sampled_users(known, truth, config.evaluate.max_users).toArrow()):
            best = max(
                settings.candidates, key=lambda each: scores(known, each, judges)["ndcg"].mean()
            )
    return scores(split, best, users)
