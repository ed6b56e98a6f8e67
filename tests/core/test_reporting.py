"""The report's page in a real browser, with hostile text in the data, and what it draws."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import sparse

from npr_spark.cli import display
from npr_spark.core.arrays import indicator
from npr_spark.reporting import charts
from npr_spark.reporting.pages import ImageReport, report_page
from npr_spark.reporting.tastes import TasteSample
from npr_spark.reporting.user_lists import ItemView, ListedImage, UserView
from npr_spark.results import Estimate, Gain, ResultChart, ResultTable, cell_text

SCRIPT = "<script>document.title='ran'</script>"
TITLE = '"><img src=x onerror=alert(1)> {{ 7*7 }} [bold]'


def every_kind_of_chart():
    values = np.random.default_rng(0).random((3, 50))
    points = [(5, Estimate(0.1, -np.inf, np.inf)), (10, Estimate(0.2, 0.1, 0.3))]
    return [
        charts.estimates(ResultChart("recall", "k", "recall@k", {"NPR": points})),
        charts.learning_curve("Training loss", [3, 2, 1]),
        charts.top_shares("Topic", "tag", list(values), list(values / 2)),
        charts.similarities("Looks", {"random": values[0]}),
        *charts.maps(40 * values, 40 * values[:2, :3], bandwidth_km=10),
    ]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium")
    Image.new("RGB", (40, 30), "red").save(jpeg := io.BytesIO(), "jpeg")
    listed = [ListedImage(1, SCRIPT, 2.0, {"latent": 1.5, "topic": -0.5}, nearest_like="b")]
    wide = ResultTable("Wide", ["gain"] * 6, [[Gain(0.1, 0.05, 0.15)] * 6])
    images = ImageReport(
        "version 1",
        [UserView(TITLE, "model", ["b"], listed)],
        {SCRIPT: ItemView(title=TITLE), "b": ItemView(tags=[SCRIPT], image="b.jpg")},
        {"b.jpg": jpeg.getvalue()},
        [wide, wide],
        {"Charts": every_kind_of_chart(), "Left out": []},
    )
    product = {"rank": 1, "product_id": TITLE, "title": TITLE, "topic": SCRIPT, "score": 1.0}
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_text(report_page(images, {SCRIPT: [product | {"evidence": [SCRIPT, TITLE]}]}))
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.fetched, page.complaints = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(file.as_uri())
        yield page


def test_the_page_shows_every_image_and_fetches_nothing(page):
    assert page.locator("h2").all_inner_texts()[-1] == "Charts"
    assert (page.locator("figure").count(), page.locator(".item img").count()) == (6, 1)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert (len(page.fetched), page.complaints) == (1, [])


def test_ids_tags_and_titles_show_as_typed(page):
    text = page.inner_text("body")
    assert (text.count(SCRIPT), text.count(TITLE)) == (5, 4)
    assert (page.title(), page.locator("script, [onerror]").count()) == ("npr-spark report", 0)


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_terminal_shows_a_title_as_typed(monkeypatch):
    monkeypatch.setattr(display.console, "_width", 400)
    with display.console.capture() as terminal:
        display.result([ResultTable("Products", ["title"], [[TITLE]])])
    assert TITLE in terminal.get()


def test_evidence_tells_a_planted_taste_from_chance(rng):
    user = np.arange(200).repeat(10)
    sample = TasteSample.of(
        indicator(user, rng.integers(30, size=2000) * 10 + user % 10, (200, 300))
    )
    kinds = np.eye(10)[sample.items % 10]
    own, by_chance = sample.top_shares(sparse.csr_array(kinds))
    assert (len(own), set(own[0])) == (1, {1})
    assert np.median(by_chance[0]) < 0.4
    means = [cosines.mean() for cosines in sample.similarities(kinds).values()]
    assert means == pytest.approx([0.1, 1, 1], abs=0.03)


def test_a_cell_holds_no_terminal_codes():
    assert cell_text(["\x1b[2Ja\nb", "[red]é"]) == " [2Ja b, [red]é"
