"""One self-contained page on the published lists, made from samples."""

import logging

from npr_spark.errors import DataError
from npr_spark.filters.rules import PRODUCTS
from npr_spark.publishing.stored_reports import PAGE, WAREHOUSE_PAGE
from npr_spark.reporting.pages import first_lists, image_report, report_page
from npr_spark.reporting.user_lists import RowsByUser, with_titles
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def report(workspace: Workspace) -> str:
    """Write the page, log it to the run of each model that it shows, and return where it is."""
    warehouse, registry = workspace.warehouse, workspace.registry
    versions, images = [], None
    products: RowsByUser = {}
    if table := warehouse.find(IMAGE_LISTS):
        versions.append(registry.version(registry.image_model, table.metadata.model_version))
        images = image_report(workspace, table, versions[0])
    if table := warehouse.find(PRODUCT_LISTS):
        versions.append(registry.version(registry.product_model, table.metadata.model_version))
        products = with_titles(workspace, first_lists(table, workspace.rules(PRODUCTS)))
    if not versions:
        raise DataError("there are no lists to report on. Run recommend or products first.")
    page = report_page(images, products)
    for version in versions:
        version.run.log_text(PAGE, page)
    try:
        location = warehouse.save(WAREHOUSE_PAGE, page)
    except ValueError:  # a store that only Spark reaches
        location = versions[0].run.files(PAGE).uri
    log.info("wrote %s", location)
    return location
