"""Rows of the published lists with their reasons, for `show` and `report`."""

from collections.abc import Collection
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.ranking.reasons import reasons
from npr_spark.reporting.user_views import Id, ItemView, ListedImage, UserView
from npr_spark.scoring.image_lists import likes_by_user
from npr_spark.storage.model_files import ModelFiles
from npr_spark.transforms.arrow_udfs import arrow_schema
from npr_spark.workspace import Workspace

Row = dict[str, Any]


def by_user(lists: DataFrame) -> dict[Id, list[Row]]:
    rows = lists.drop("generated_at").toArrow()
    ordered = rows.sort_by([("user_id", "ascending"), ("rank", "ascending")]).to_pylist()
    return {user: list(own) for user, own in groupby(ordered, lambda row: row["user_id"])}


def image_views(
    workspace: Workspace, lists: dict[Id, list[Row]], model: ModelFiles
) -> list[UserView]:
    """Return each user's likes, and their list with its reasons. `model` made the lists."""
    items = model.item_side()
    known, views = model.rows_of(list(lists)), []
    if (liked := _todays_likes(workspace, list(lists), model)) is not None:
        known = known.append_column("liked", liked)
    for place, (user_id, rows) in enumerate(lists.items()):
        user = items.users(known.slice(place, 1))
        why: list[dict[str, Any]] = [{} for _ in rows]
        listed = pc.index_in(pa.array([row["item_id"] for row in rows]), items.item_ids)
        trained = np.flatnonzero(listed.is_valid())  # an item that came later has no reasons
        if rows[0]["source"] == "model" and len(trained):
            scores = np.array([rows[n]["score"] for n in trained])
            found = reasons(items.scorer, user, np.array(listed.drop_null(), np.int64), scores)
            nearest = items.item_ids.take(found.nearest_likes).to_pylist() or [None] * len(trained)
            for n, (at, like) in enumerate(zip(trained, nearest, strict=True)):
                added = {block: float(parts[n]) for block, parts in found.added.items()}
                why[at] = {"added": added, "nearest_like": like}
        images = [
            ListedImage(row["rank"], row["item_id"], row["score"], **reason)
            for row, reason in zip(rows, why, strict=True)
        ]
        likes = items.item_ids.take(user.likes.indices[user.likes.data.argsort()]).to_pylist()
        views.append(UserView(user_id, rows[0]["source"], likes, images))
    return views


def _todays_likes(workspace: Workspace, user_ids: list[Id], model: ModelFiles) -> pa.Array | None:
    """Return each user's liked ids, if the likes have changed since training and still fit it."""
    likes, manifest = workspace.warehouse.find("likes"), model.manifest()
    if not likes or likes.key == manifest.likes_stamp:
        return None
    types = arrow_schema(likes.rows, "user_id", "item_id").types
    if list(map(str, types)) != [manifest.user_id_type, manifest.item_id_type]:
        return None
    found = likes_by_user(likes.rows.where(F.col("user_id").isin(user_ids))).toArrow()
    return found["liked"].take(pc.index_in(pa.array(user_ids, types[0]), found["user_id"]))


def item_views(workspace: Workspace, ids: Collection[Id]) -> dict[Id, ItemView]:
    """An item that has left the catalog has only its id."""
    found = _looked_up(workspace, "items", "item_id", ids, ["title", "tags", "image"])
    return {item: ItemView(item, **found.get(str(item), {})) for item in ids}


def with_titles(workspace: Workspace, lists: dict[Id, list[Row]]) -> dict[Id, list[Row]]:
    ids = {row["product_id"] for rows in lists.values() for row in rows}
    found = _looked_up(workspace, "products", "product_id", ids, ["title"])
    return {
        user: [{"title": "", **row, **found.get(str(row["product_id"]), {})} for row in rows]
        for user, rows in lists.items()
    }


def _looked_up(
    workspace: Workspace, name: str, key: str, ids: Collection[Id], columns: list[str]
) -> dict[str, Row]:
    """By the id as text, since a later ingest may have changed its type."""
    table = workspace.warehouse.find(name)
    if not (table and ids and (present := [c for c in columns if c in table.columns])):
        return {}
    text = F.col(key).cast("string")
    rows = table.rows.where(text.isin([*map(str, ids)])).select(text.alias(key), *present)
    return {row.pop(key): row for row in rows.toArrow().to_pylist()}
