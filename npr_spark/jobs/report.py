"""One self-contained page on the published lists, made from samples."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress

import pyarrow as pa

from npr_spark.errors import DataError
from npr_spark.evaluation.checkpoints import Checkpoint
from npr_spark.evaluation.comparison import comparison, exposure
from npr_spark.evaluation.gate import GATE_K
from npr_spark.features.images.decoding import thumbnail
from npr_spark.filters.listing import Listing
from npr_spark.filters.rules import IMAGES, PRODUCTS, Rules
from npr_spark.fitting.held_out_scores import held_out_scores
from npr_spark.image_cache.extraction import openable
from npr_spark.limits import IMAGE_BYTES
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.publishing.lists import allowed_lists
from npr_spark.publishing.stored_reports import PAGE, WAREHOUSE_PAGE
from npr_spark.reporting import published_lists
from npr_spark.reporting.published_lists import Row
from npr_spark.reporting.report import ImageReport, report_page
from npr_spark.reporting.taste_evidence import taste_evidence
from npr_spark.reporting.user_views import Id, UserView
from npr_spark.storage import files
from npr_spark.storage.delta import Table
from npr_spark.storage.registry import Version
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.workspace import Workspace

SHOWN_USERS, SHOWN_LIKES, SHOWN_RANKS = 4, 10, 5
THUMBNAIL_SIDE = 144

log = logging.getLogger(__name__)


def report(workspace: Workspace) -> str:
    """Returns where the page is. It is also logged to the run of each model that it shows."""
    warehouse, registry = workspace.warehouse, workspace.registry
    versions, images, products = [], None, {}
    if table := warehouse.find(IMAGE_LISTS):
        versions.append(registry.version(registry.image_model, table.metadata.model_version))
        images = _images(workspace, table, versions[0], workspace.rules(IMAGES).require_whole())
    if table := warehouse.find(PRODUCT_LISTS):
        versions.append(registry.version(registry.product_model, table.metadata.model_version))
        lists = _first_lists(table, workspace.rules(PRODUCTS).require_whole())
        products = published_lists.with_titles(workspace, lists)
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


def _first_lists(table: Table, rules: Rules) -> dict[Id, list[Row]]:
    """A user's rows lie together, and users are in the order of a hash, so this reads little."""
    top = allowed_lists(table, rules).where(f"rank <= {SHOWN_RANKS}")
    rows = top.limit(SHOWN_USERS * SHOWN_RANKS)
    return dict(list(published_lists.by_user(rows).items())[:SHOWN_USERS])


def _with_allowed_likes(user: UserView, listing: Listing) -> UserView:
    """A photo that may not be listed is not shown as a like either."""
    likes = list(compress(user.likes, listing.allows(pa.array(user.likes))))
    images = [
        image if image.nearest_like in likes else replace(image, nearest_like=None)
        for image in user.images
    ]
    return replace(user, likes=likes, images=images)


def _images(workspace: Workspace, table: Table, version: Version, rules: Rules) -> ImageReport:
    views = published_lists.image_views(workspace, _first_lists(table, rules), version.run.files())
    users = [_with_allowed_likes(user, rules.listing) for user in views]
    liked = {item for user in users for item in user.likes[:SHOWN_LIKES]}
    listed = {i for user in users for x in user.images for i in (x.item_id, x.nearest_like)}
    items = published_lists.item_views(workspace, {i for i in liked | listed if i is not None})
    paths = list({item.image for item in items.values() if item.image})
    with ThreadPoolExecutor() as threads:
        thumbnails = dict(zip(paths, threads.map(_thumbnail, paths), strict=True))

    settings = workspace.config.evaluate.model_copy(update={"k": [GATE_K]})
    scored = held_out_scores(workspace.registry, version, settings)
    stored = version.run.files(HELD_OUT)
    ours = Checkpoint("", stored.item_side(), stored.shard(0))
    like_counts = ours.items.popularity.like_counts.numpy()
    return ImageReport(
        version=version.number,
        manifest=version.run.files().manifest(),
        users=users,
        shown_likes=SHOWN_LIKES,
        items=items,
        thumbnails=thumbnails,
        quality=comparison(scored, GATE_K) if scored else [],
        exposure=exposure(scored, GATE_K, ours.items.item_ids, like_counts) if scored else None,
        curves={name: version.run.history(f"train/{name}") for name in ("loss", "validation_loss")},
        evidence=taste_evidence(workspace, ours),
    )


def _thumbnail(path: str) -> bytes | None:
    size, _ = files.fingerprint(path := openable(path)) or (0, 0)
    return thumbnail(files.content(path), THUMBNAIL_SIDE) if 0 < size <= IMAGE_BYTES else None
