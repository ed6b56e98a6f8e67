"""The templates, which escape every value, and the page of a study's results."""

import base64
from collections.abc import Sequence

import jinja2

from npr_spark.reporting import charts
from npr_spark.results import ResultChart, ResultTable, cell_text

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("npr_spark.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "cell": cell_text}


def results_page(
    title: str, tables: Sequence[ResultTable], figures: Sequence[ResultChart] = ()
) -> str:
    """Return an HTML page with the charts, and then the tables."""
    drawn = [charts.estimates(figure) for figure in figures]
    return TEMPLATES.get_template("results.html").render(title=title, tables=tables, charts=drawn)
