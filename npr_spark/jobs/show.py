"""One user's published lists, with the reasons."""

from npr_spark.errors import DataError
from npr_spark.reporting import user_lists
from npr_spark.reporting.user_lists import SHOWN_LIKES, RowsByUser
from npr_spark.results import ResultTable
from npr_spark.storage.local_store import image_model_folder
from npr_spark.storage.model_files import ModelFiles
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.workspace import Workspace

SHOWN_REASONS = 3
UNEXPLAINED = {
    "fallback": "among the most liked",
    "fold-in": "from likes or attributes that came after training",
}


def show(workspace: Workspace, user_id: str | int) -> list[ResultTable]:
    """Return tables of a user's likes, image list and product list, as far as they have them."""
    tables = []
    for name, tables_of in {IMAGE_LISTS: _image_tables, PRODUCT_LISTS: _product_tables}.items():
        table = workspace.warehouse.find(name)
        if table and (lists := user_lists.by_user(table.to_arrow(where={"user_id": [user_id]}))):
            tables += tables_of(workspace, lists, table.metadata.model_version)
    if not tables:
        raise DataError(f"the warehouse has no list for the user {user_id}")
    return tables


def _image_tables(workspace: Workspace, lists: RowsByUser, version: int) -> list[ResultTable]:
    if folder := image_model_folder(workspace.config, version):
        model = ModelFiles(folder.resolve().as_uri(), workspace.config.tracking_uri())
    else:
        model = workspace.registry.version(workspace.registry.image_model, version).run.files()
    (user,) = user_lists.user_views(workspace, lists, model)
    items = user_lists.item_views(workspace, [user])
    liked = [[item, items[item].caption] for item in user.likes[:SHOWN_LIKES]]
    listed = []
    for image in user.images:
        reasons = (f"{name} {part:+.2f}" for name, part in image.largest_reasons()[:SHOWN_REASONS])
        why = UNEXPLAINED.get(user.source) or ", ".join(reasons)
        about = items[image.item_id].caption
        listed.append([image.rank, image.item_id, about, image.score, why, image.nearest_like])
    columns = ["rank", "item", "about", "score", "why", "nearest like"]
    return [
        ResultTable(f"{len(liked)} of {len(user.likes):,} likes", ["item", "about"], liked),
        ResultTable(f"Images, from model version {version}", columns, listed),
    ]


def _product_tables(workspace: Workspace, lists: RowsByUser, version: int) -> list[ResultTable]:
    (rows,) = user_lists.with_titles(workspace, lists).values()
    columns = ["rank", "product_id", "title", "score", "topic", "evidence"]
    cells = [[row[name] for name in columns] for row in rows]
    return [ResultTable(f"Products, from model version {version}", columns, cells)]
