"""Charts as SVG. They use no global figure, so a notebook's own plots are left alone."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from npr_spark.core.arrays import Array
from npr_spark.results import ResultChart

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass
class Chart:
    """A drawn chart, as the templates show it."""

    title: str
    caption: str = ""
    svg: bytes = b""


@contextmanager
def _drawing(chart: Chart, x: str, y: str) -> Iterator[Axes]:
    with rc_context(STYLE):
        figure = Figure(figsize=(4.6, 3))
        figure.subplots_adjust(left=0.15, right=0.97, top=0.97, bottom=0.16)
        yield (axes := figure.add_subplot(xlabel=x, ylabel=y))
        if axes.get_legend_handles_labels()[0]:
            axes.legend()
        figure.savefig(drawn := io.BytesIO(), format="svg", dpi=130, metadata={"Date": None})
    chart.svg = drawn.getvalue()


def estimates(result: ResultChart) -> Chart:
    """Draw lines of estimates, with their intervals."""
    caption = "Bars are 95% intervals over users. A point with too few hits has none."
    with _drawing(chart := Chart(result.title, caption), result.x_label, result.y_label) as axes:
        for name, points in result.lines.items():
            at, value, low, high = np.transpose([(n, e.value, e.low, e.high) for n, e in points])
            errors = np.maximum([value - low, high - value], 0)
            errors[np.isinf(errors)] = np.nan
            axes.errorbar(at, value, errors, label=name, marker="o", markersize=3, capsize=2)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return chart


def learning_curve(title: str, losses: Sequence[float]) -> Chart:
    """Draw the loss of each epoch."""
    with _drawing(chart := Chart(title), "epoch", "loss") as axes:
        axes.plot(range(1, len(losses) + 1), losses, marker="o", markersize=3)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return chart


def top_shares(title: str, label: str, shares: list[Array], at_random: list[Array]) -> Chart:
    """Draw the two results of `TasteSample.top_shares`."""
    own, by_chance = ([np.median(each) for each in ranks] for ranks in (shares, at_random))
    caption = f"The median user has {own[0]:.0%} of their likes in their top {label}, "
    chart = Chart(title, caption + f"against {by_chance[0]:.0%} by chance.")
    with _drawing(chart, f"the user's {label}s, most liked first", "share of their likes") as axes:
        axes.boxplot(shares, showfliers=False)
        axes.plot(range(1, len(by_chance) + 1), by_chance, "--", label="median by chance")
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return chart


def similarities(title: str, cosines: Mapping[str, Array]) -> Chart:
    """Draw a box for each named set of cosines."""
    means = ", ".join(f"{np.mean(each):.2f} {name}" for name, each in cosines.items())
    with _drawing(chart := Chart(title, f"Means: {means}."), "", "visual cosine") as axes:
        labels = [name.replace("by ", "by\n") for name in cosines]
        axes.boxplot(list(cosines.values()), tick_labels=labels, showfliers=False)
    return chart


def maps(items: Array, centres: Array, bandwidth_km: float) -> Iterator[Chart]:
    """Draw the items' density and their regions.

    `items` has rows of latitudes, longitudes and regions, and `centres` the first two.
    """
    latitude, longitude, region = items
    if len(region):
        chart = Chart("Where the items are", f"A sample of {len(region):,} items.")
        with _drawing(chart, "longitude", "latitude") as axes:
            axes.hexbin(longitude, latitude, gridsize=45, bins="log", mincnt=1, rasterized=True)
            _to_scale(axes, latitude)
        yield chart
    caption = f"{centres.shape[1]} regions, at a bandwidth of {bandwidth_km:.3g} km."
    with _drawing(chart := Chart("Regions", caption), "longitude", "latitude") as axes:
        axes.scatter(
            longitude, latitude, 6, region % 20, cmap="tab20", linewidths=0, rasterized=True
        )
        axes.plot(*centres[::-1], "k+", markersize=3, markeredgewidth=0.5)
        _to_scale(axes, centres[0])
    yield chart


def _to_scale(axes: Axes, latitudes: Array) -> None:
    axes.set_aspect(1 / max(np.cos(np.radians(np.median(latitudes))), 0.2), adjustable="datalim")
