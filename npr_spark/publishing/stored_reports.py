"""Withdrawing a stored report that shows a user, a photo or a product that may not be shown."""

import html
import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from npr_spark.filters.rules import IMAGES, PRODUCTS, Catalog, Rules
from npr_spark.storage import files
from npr_spark.workspace import Workspace

if TYPE_CHECKING:
    from npr_spark.storage.mlflow_runs import Run

PAGE, WAREHOUSE_PAGE = "report.html", "_report/report.html"
WITHDRAWN = (
    "<!doctype html><title>npr-spark report</title><p>This report showed something that has since "
    "been taken down. For a new one, run <code>npr-spark report</code>.</p>"
)
# Where the report's template prints each kind of id. Other text is escaped, so it cannot match.
USER_IDS = r'<h3>([^<]*?)(?: <span class="quiet">|</h3>)'
ITEM_IDS = {
    IMAGES: r'(?:<span><b>|block">nearest like: )([^<]*)<',
    PRODUCTS: r'<td data-product="([^"]*)"',
}

PageTest = Callable[[str], bool]


def showing_users(user_ids: Collection[str]) -> PageTest:
    """Return a test of whether a page shows any of these users."""
    return lambda page: any(user in user_ids for user in _found(USER_IDS, page))


def forbidden_by(rules: Mapping[Catalog, Rules]) -> PageTest:
    """Return a test of whether a page shows anything that the rules forbid."""

    def is_forbidden(page: str) -> bool:
        return any(
            any(map(each.listing.is_deleted, _found(USER_IDS, page)))
            or not each.listing.allows(pa.array(_found(ITEM_IDS[catalog], page))).all()
            for catalog, each in rules.items()
        )

    return is_forbidden


def withdraw_from_warehouse(
    workspace: Workspace, is_forbidden: PageTest, dry_run: bool = False
) -> bool:
    """Replace the warehouse's report by a note, if it fails the test. Returns whether it did."""
    page = files.content(f"{workspace.warehouse.folder}/{WAREHOUSE_PAGE}")
    if not (page and is_forbidden(page.decode())):
        return False
    if not dry_run:
        workspace.warehouse.save(WAREHOUSE_PAGE, WITHDRAWN)
    return True


def withdraw_from_run(run: "Run", is_forbidden: PageTest, dry_run: bool = False) -> bool:
    """Replace a run's report by a note, if it fails the test. Returns whether it did."""
    if PAGE not in run.artifacts():
        return False
    with run.files("").local(PAGE) as file:
        if not is_forbidden(file.read_text(encoding="utf-8")):
            return False
    if not dry_run:
        run.log_text(PAGE, WITHDRAWN)
    return True


def _found(pattern: str, page: str) -> list[str]:
    return [html.unescape(text) for text in re.findall(pattern, page)]
