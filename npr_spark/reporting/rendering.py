"""The templates, which escape every value."""

import base64
from collections.abc import Sequence

import jinja2

from npr_spark.results import ResultTable, cell_text


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("npr_spark.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"data_url": data_url, "cell_text": cell_text}


def findings_page(
    title: str, findings: Sequence[ResultTable], charts: Sequence[object] = ()
) -> str:
    return TEMPLATES.get_template("findings.html").render(
        title=title, findings=findings, charts=charts
    )
