"""The published lists as files, with one row for each user."""

import logging
from datetime import UTC, datetime

from npr_spark.errors import DataError
from npr_spark.filters.rules import IMAGES, PRODUCTS
from npr_spark.publishing.lists import allowed_lists
from npr_spark.storage.files import spark_location
from npr_spark.tables import PRODUCT_LISTS
from npr_spark.transforms.list_filters import one_row_a_user
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def export(workspace: Workspace) -> list[str]:
    """Write each table of lists to a new folder, and return those.

    A folder is whole once it has a `_SUCCESS` file.
    """
    config, folders = workspace.config, []
    root, now = config.export.path or f"{config.folder()}/_export", datetime.now(UTC)
    for name, catalog in {config.recommend.table: IMAGES, PRODUCT_LISTS: PRODUCTS}.items():
        if table := workspace.warehouse.find(name):
            lists = allowed_lists(table, workspace.rules(catalog).require_whole())
            folders.append(folder := f"{root}/{name}-{now:%Y%m%dT%H%M%S%f}")
            writer = one_row_a_user(lists).write.format(config.export.format.removesuffix("l"))
            writer.save(spark_location(folder))
            log.info("wrote %s", folder)
    if not folders:
        raise DataError("there are no lists to export. Run recommend or products first.")
    return folders
