"""The report's page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from npr_spark.models.versions.manifest import Manifest
from npr_spark.reporting import charts
from npr_spark.reporting.charts import Chart
from npr_spark.reporting.evidence import Evidence
from npr_spark.reporting.pages import TEMPLATES
from npr_spark.reporting.user_views import Id, ItemView, UserView
from npr_spark.results import ResultTable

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


@dataclass(frozen=True)
class ImageReport:
    version: int
    manifest: Manifest
    users: Sequence[UserView]
    shown_likes: int
    items: Mapping[Id, ItemView]
    thumbnails: Mapping[str, bytes | None]
    """By path."""
    quality: Sequence[ResultTable]
    exposure: ResultTable | None
    curves: Mapping[str, Sequence[float]]
    evidence: Evidence


def report_page(
    images: ImageReport | None, products: Mapping[Id, Sequence[Mapping[str, Any]]]
) -> str:
    return TEMPLATES.get_template("report.html").render(
        title="npr-spark report",
        images=images,
        products=products,
        colour=lambda block: COLOURS.get(block, OTHER_COLOUR),
        widest=_widest_bars,
        curves=list(_curves(images.curves)) if images else [],
        maps=list(charts.region_maps(images.evidence.map))
        if images and images.evidence.map
        else [],
        tastes=list(_tastes(images.evidence)) if images else [],
    )


def _widest_bars(user: UserView, sign: int) -> float:
    """The most that blocks add to one of the user's scores, or with -1 take from one."""
    return max(sum(max(sign * x, 0) for x in image.added.values()) for image in user.images)


def _curves(curves: Mapping[str, Sequence[float]]) -> Iterator[Chart]:
    for name, title in {"loss": "Training loss", "validation_loss": "Validation loss"}.items():
        if curves[name]:
            yield charts.learning_curve(title, curves[name])


def _tastes(evidence: Evidence) -> Iterator[Chart]:
    if evidence.regions and all(evidence.regions):
        yield charts.top_shares("Place", "region", evidence.regions)
    if evidence.tags and all(evidence.tags):
        yield charts.top_shares("Topic", "tag", evidence.tags)
    if evidence.looks:
        yield charts.similarities("Looks", evidence.looks)
