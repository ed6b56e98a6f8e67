"""A few users' published lists, with their likes and reasons, for `show` and `report`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.models.versions.item_side import ItemSide
from npr_spark.ranking.reasons import reasons
from npr_spark.storage.model_files import ModelFiles
from npr_spark.workspace import Workspace

Id = str | int
Row = dict[str, Any]
RowsByUser = Mapping[Id, Sequence[Row]]

SHOWN_LIKES, SHOWN_TAGS = 10, 6


@dataclass(frozen=True)
class ItemView:
    """What the catalog says of an item. One that has left it has nothing."""

    title: str | None = None
    tags: Sequence[str] | None = None
    image: str | None = None

    @property
    def caption(self) -> str:
        return self.title or ", ".join((self.tags or [])[:SHOWN_TAGS])


@dataclass(frozen=True)
class ListedImage:
    """One entry of a user's list."""

    rank: int
    item_id: Id
    score: float
    reasons: Mapping[str, float] = field(default_factory=dict)
    """How much each signal raised the score above that of the user's average item."""
    nearest_like: Id | None = None

    def largest_reasons(self) -> list[tuple[str, float]]:
        """Return the reasons, with the one that moved the score most first."""
        return sorted(self.reasons.items(), key=lambda reason: -abs(reason[1]))


@dataclass(frozen=True)
class UserView:
    """A user's image list, and those of their likes that the model knows, the latest first."""

    user_id: Id
    source: str
    likes: Sequence[Id]
    images: Sequence[ListedImage]


def by_user(lists: pa.Table) -> RowsByUser:
    """Return each user's rows of a table of lists, in the order of their ranks."""
    ordered = lists.drop_columns("generated_at").sort_by(
        [("user_id", "ascending"), ("rank", "ascending")]
    )
    groups = groupby(ordered.to_pylist(), lambda row: row["user_id"])
    return {user: list(rows) for user, rows in groups}


def user_views(workspace: Workspace, lists: RowsByUser, model: ModelFiles) -> list[UserView]:
    """Return each user's likes, and their list with its reasons. `model` made the lists."""
    items = model.item_side()
    inputs, views = model.rows_of(list(lists)), []
    if (liked := _todays_likes(workspace, list(lists), model)) is not None:
        inputs = inputs.append_column("liked", liked)
    for place, (user_id, rows) in enumerate(lists.items()):
        user, source = inputs.slice(place, 1), rows[0]["source"]
        images = [ListedImage(row["rank"], row["item_id"], row["score"]) for row in rows]
        if source == "model":
            images = _explained(images, items, user)
        (likes,) = items.ids_of(items.users(user).likes).to_pylist()
        views.append(UserView(user_id, source, likes, images))
    return views


def item_views(workspace: Workspace, users: Sequence[UserView]) -> dict[Id, ItemView]:
    """Return a view of each item that is shown for these users."""
    ids = {item for user in users for item in user.likes[:SHOWN_LIKES]}
    ids |= {image.item_id for user in users for image in user.images}
    found = _looked_up(workspace, "items", "item_id", ids, ["title", "tags", "image"])
    return {item: ItemView(**found.get(str(item), {})) for item in ids}


def with_titles(workspace: Workspace, lists: RowsByUser) -> RowsByUser:
    """Return product lists with a `title` in each row."""
    ids = {row["product_id"] for rows in lists.values() for row in rows}
    found = _looked_up(workspace, "products", "product_id", ids, ["title"])
    return {
        user: [{"title": "", **row, **found.get(str(row["product_id"]), {})} for row in rows]
        for user, rows in lists.items()
    }


def _explained(images: Sequence[ListedImage], items: ItemSide, user: pa.Table) -> list[ListedImage]:
    """Return a list with its reasons. An item that came after training has none."""
    numbers = pc.index_in(pa.array([image.item_id for image in images]), items.item_ids)
    explained = list(images)
    if len(places := np.flatnonzero(numbers.is_valid())):
        listed = np.array(numbers.drop_null(), np.int64)
        scores = np.array([images[place].score for place in places])
        found = reasons(items.scorer, items.users(user), listed, scores)
        nearest = items.item_ids.take(found.nearest_likes).to_pylist() or [None] * len(places)
        for n, place in enumerate(places):
            added = {signal: float(parts[n]) for signal, parts in found.added.items()}
            explained[place] = replace(images[place], reasons=added, nearest_like=nearest[n])
    return explained


def _todays_likes(workspace: Workspace, user_ids: list[Id], model: ModelFiles) -> pa.Array | None:
    """Return each user's liked ids, if the likes have changed since training and still fit it."""
    likes, manifest = workspace.warehouse.find("likes"), model.manifest()
    if not likes or likes.key == manifest.likes_stamp:
        return None
    types = [likes.schema.field(name).type for name in ("user_id", "item_id")]
    if list(map(str, types)) != [manifest.user_id_type, manifest.item_id_type]:
        return None
    order = [name for name in ("timestamp", "item_id") if name in likes.columns]
    rows = likes.to_arrow(["user_id", *order], where={"user_id": user_ids})
    latest_first = rows.sort_by([(name, "descending") for name in order])
    found = latest_first.group_by("user_id", use_threads=False).aggregate([("item_id", "list")])
    return found["item_id_list"].take(pc.index_in(pa.array(user_ids, types[0]), found["user_id"]))


def _looked_up(
    workspace: Workspace, name: str, key: str, ids: Collection[Id], columns: list[str]
) -> dict[str, Row]:
    """Return some rows of a table by their id as text, since an ingest may change its type."""
    table = workspace.warehouse.find(name)
    if not (table and ids and (present := [c for c in columns if c in table.columns])):
        return {}
    rows = table.to_arrow([key, *present], where={key: ids})
    return {str(row.pop(key)): row for row in rows.to_pylist()}
