"""The pages of the report and of a study. Their templates escape every value."""

import base64
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress

import jinja2
import numpy as np
import pyarrow as pa

from npr_spark.evaluation.comparison import comparison, exposure
from npr_spark.evaluation.gate import GATE_K
from npr_spark.features.images.decoding import thumbnail
from npr_spark.filters.listing import Listing
from npr_spark.filters.rules import IMAGES, Rules
from npr_spark.fitting.held_out_scores import held_out_scores
from npr_spark.image_cache.extraction import openable
from npr_spark.limits import IMAGE_BYTES
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.publishing.lists import obeys
from npr_spark.reporting import charts, user_lists
from npr_spark.reporting.charts import Chart
from npr_spark.reporting.tastes import taste_charts
from npr_spark.reporting.user_lists import SHOWN_LIKES, Id, ItemView, RowsByUser, UserView
from npr_spark.results import ResultChart, ResultTable, cell_text
from npr_spark.storage import files
from npr_spark.storage.delta import Table
from npr_spark.storage.registry import Version
from npr_spark.workspace import Workspace

SHOWN_USERS, SHOWN_RANKS = 4, 5
THUMBNAIL_SIDE = 144
CURVES = {"train/loss": "Training loss", "train/validation_loss": "Validation loss"}
COLOURS = {
    "latent": "#4e79a7",
    "colikes": "#76b7b2",
    "popularity": "#9c9c9c",
    "geo": "#59a14f",
    "nearby": "#8cd17d",
    "topic": "#f28e2b",
    "visual": "#e15759",
    "attributes": "#edc948",
}
OTHER_COLOUR = "#b07aa1"

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("npr_spark.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "cell": cell_text}


@dataclass(frozen=True)
class ImageReport:
    """What the page shows of the image model."""

    summary: str
    users: Sequence[UserView]
    items: Mapping[Id, ItemView]
    thumbnails: Mapping[str, bytes | None]
    """By path."""
    quality: Sequence[ResultTable]
    """The overall comparison, and then the details. It is empty if there are no test likes."""
    charts: Mapping[str, Sequence[Chart]]
    """By heading."""


def results_page(
    title: str, tables: Sequence[ResultTable], figures: Sequence[ResultChart] = ()
) -> str:
    """Return a study's page as HTML: the charts, and then the tables."""
    drawn = [charts.estimates(figure) for figure in figures]
    return TEMPLATES.get_template("results.html").render(title=title, tables=tables, charts=drawn)


def report_page(images: ImageReport | None, products: RowsByUser) -> str:
    """Return the report as HTML. The rows of `products` have titles."""
    return TEMPLATES.get_template("report.html").render(
        title="npr-spark report",
        images=images,
        products=products,
        shown_likes=SHOWN_LIKES,
        colour=lambda signal: COLOURS.get(signal, OTHER_COLOUR),
        widest=_widest_bars,
    )


def image_report(workspace: Workspace, lists: Table, version: Version) -> ImageReport:
    """Gather what the page shows of the image lists, and of the version that made them."""
    rules, model = workspace.rules(IMAGES), version.run.files()
    views = user_lists.user_views(workspace, first_lists(lists, rules), model)
    users = [_with_allowed_likes(user, rules.listing) for user in views]
    items = user_lists.item_views(workspace, users)
    paths = list({item.image for item in items.values() if item.image})
    with ThreadPoolExecutor() as threads:
        thumbnails = dict(zip(paths, threads.map(_thumbnail, paths), strict=True))
    losses = {title: version.run.history(metric) for metric, title in CURVES.items()}
    curves = [charts.learning_curve(title, values) for title, values in losses.items() if values]
    manifest = model.manifest()
    return ImageReport(
        f"version {version.number}: {manifest.users:,} users, {manifest.items:,} items",
        users,
        items,
        thumbnails,
        _quality(workspace, version),
        {"Learning curves": curves, **taste_charts(workspace, model)},
    )


def first_lists(table: Table, rules: Rules) -> RowsByUser:
    """Return the top of the first few users' lists, as the rules leave them.

    A user's rows lie together, and users are in the order of a hash, so this reads little.
    """
    most = SHOWN_USERS * SHOWN_RANKS
    if obeys(table, rules.require_whole()):
        rows = table.to_arrow(where={"rank": range(1, SHOWN_RANKS + 1)}, limit=most)
    else:
        rows = rules.apply(table.rows).where(f"rank <= {SHOWN_RANKS}").limit(most).toArrow()
    return dict(list(user_lists.by_user(rows).items())[:SHOWN_USERS])


def _quality(workspace: Workspace, version: Version) -> list[ResultTable]:
    settings = workspace.config.evaluate.model_copy(update={"k": [GATE_K]})
    if not len(scores := held_out_scores(workspace.registry, version, settings)):
        return []
    catalog = version.run.files(HELD_OUT).catalog()
    shown = exposure(scores, GATE_K, catalog["item_id"], np.asarray(catalog["likes"]))
    return [*comparison(scores, GATE_K), shown]


def _with_allowed_likes(user: UserView, listing: Listing) -> UserView:
    """Return the view less its likes of photos that may not be listed."""
    likes = list(compress(user.likes, listing.allows(pa.array(user.likes))))
    images = [
        image if image.nearest_like in likes else replace(image, nearest_like=None)
        for image in user.images
    ]
    return replace(user, likes=likes, images=images)


def _thumbnail(path: str) -> bytes | None:
    path = openable(path)
    size, _ = files.fingerprint(path) or (0, 0)
    return thumbnail(files.content(path), THUMBNAIL_SIDE) if 0 < size <= IMAGE_BYTES else None


def _widest_bars(user: UserView, sign: int) -> float:
    """Return the most that signals add to one of the user's scores, or with -1 take from one."""
    return max(sum(max(sign * x, 0) for x in image.reasons.values()) for image in user.images)
