"""One user's published lists, with the reasons."""

from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.reporting import published_lists
from npr_spark.reporting.published_lists import Row
from npr_spark.results import ResultTable
from npr_spark.storage.delta import Table
from npr_spark.workspace import Workspace

SHOWN_LIKES, SHOWN_BLOCKS = 10, 3
UNEXPLAINED = {
    "fallback": "among the most liked",
    "fold-in": "from likes or attributes that came after training",
}


def show(workspace: Workspace, user_id: str | int) -> list[ResultTable]:
    found = []
    for name, present in {"image": _images, "product": _products}.items():
        if table := workspace.warehouse.find(f"{name}_recommendations"):
            own = table.rows.where(F.col("user_id").cast("string") == str(user_id))
            if lists := published_lists.by_user(own):
                found += present(workspace, table, lists)
    if not found:
        raise DataError(f"the warehouse has no list for the user {user_id}")
    return found


def _images(
    workspace: Workspace, table: Table, lists: dict[str | int, list[Row]]
) -> list[ResultTable]:
    version = table.metadata.model_version
    model = workspace.registry.version(workspace.registry.image_model, version).run.files()
    (user,) = published_lists.image_views(workspace, lists, model)
    likes = user.likes[:SHOWN_LIKES]
    items = published_lists.item_views(workspace, {*likes, *(x.item_id for x in user.images)})
    rows = [
        [
            image.rank,
            image.item_id,
            items[image.item_id].caption,
            image.score,
            UNEXPLAINED.get(user.source)
            or ", ".join(f"{block} {part:+.2f}" for block, part in image.largest(SHOWN_BLOCKS)),
            image.nearest_like,
        ]
        for image in user.images
    ]
    columns = ["rank", "item", "about", "score", "why", "nearest like"]
    liked = [[item, items[item].caption] for item in likes]
    return [
        ResultTable(f"{len(likes)} of {len(user.likes):,} likes", ["item", "about"], liked),
        ResultTable(f"Images, from model version {version}", columns, rows),
    ]


def _products(
    workspace: Workspace, table: Table, lists: dict[str | int, list[Row]]
) -> list[ResultTable]:
    (own,) = published_lists.with_titles(workspace, lists).values()
    columns = ["rank", "product_id", "title", "score", "topic", "evidence"]
    title = f"Products, from model version {table.metadata.model_version}"
    return [ResultTable(title, columns, [[row[name] for name in columns] for row in own])]
