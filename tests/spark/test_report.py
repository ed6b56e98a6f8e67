"""The report in a real browser, and `show`, on a second night with hostile text in the data."""

import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image

from npr_spark.cli import display
from npr_spark.core.synthetic import synthetic_likes, synthetic_shop, synthetic_users
from npr_spark.errors import DataError
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.products import products
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.report import report
from npr_spark.jobs.sample import sample
from npr_spark.jobs.show import show
from npr_spark.jobs.train import train

SCRIPT = "<script>document.title='ran'</script>"
TITLE = '"><img src=x onerror=alert(1)> {{ 7*7 }} [bold]'
USERS, ITEMS, NEWCOMER = 200, 120, "user-0199"
SETTINGS = [
    *("train.epochs=2", "train.factors=16", "train.recency=true", "sample.test=0.2"),
    *("recommend.k=5", "products.text_model=null"),
]


@pytest.fixture(scope="module")
def workspace(workspace_in, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    Image.new("RGB", (400, 300), "red").save(folder / "red.jpg")
    likes, items = synthetic_likes(users=USERS, items=ITEMS, likes=2400, visual=16)
    likes = likes.filter(np.asarray(likes["user_id"]) != NEWCOMER)
    items = items.to_pandas()
    items["tags"] = [[SCRIPT, *tags] for tags in items["tags"]]
    items["image"] = np.resize(["red.jpg", "red.jpg", "missing.jpg"], ITEMS)
    photos, catalog = synthetic_shop(users=10)
    catalog = catalog.to_pandas()
    users = synthetic_users(USERS, ITEMS)
    sources = {
        "likes": likes.append_column("timestamp", pa.array(1_600_000_000 + np.arange(len(likes)))),
        "items": pa.Table.from_pandas(items),
        "users": users.append_column("e-mail", users["user_id"]),
        "photos": photos,
        "products": pa.Table.from_pandas(catalog.assign(title=catalog["title"] + TITLE)),
    }
    workspace = workspace_in(
        folder, sources, *SETTINGS, "sources.users.attributes=[home, hobby, browser]"
    )
    for job in (ingest, features, sample, train, train, recommend, products):
        job(workspace)
    return workspace


@pytest.fixture(scope="module")
def file(workspace):
    return Path(report(workspace))


@pytest.fixture(scope="module")
def page(file):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.fetched, page.complaints = [], []
        page.on("request", lambda request: page.fetched.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto(file.as_uri())
        yield page


def test_the_page_has_every_section_and_fetches_nothing(page):
    assert page.locator("h2").all_inner_texts() == [
        "Quality", "Image lists", "Product lists", "Who gains, and what is shown",
        "Learning curves", "Places", "Evidence of taste",
    ]  # fmt: skip
    assert page.locator("figure").count() == 7
    assert page.locator(".item img").count() > 10
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert (len(page.fetched), page.complaints) == (1, [])


def test_tags_and_titles_show_as_typed(page):
    text = page.inner_text("body")
    assert SCRIPT in text
    assert TITLE in text
    assert (page.title(), page.locator("script, [onerror]").count()) == ("npr-spark report", 0)


def test_the_page_compares_with_the_previous_version_and_names_each_context(page):
    rows = [row.split("\t") for row in page.locator("table").first.locator("tr").all_inner_texts()]
    assert [row[0] for row in rows[1:]] == ["version 2", "version 1 (previous)", "most popular"]
    assert rows[2][-1] == "+0.0% (+0.0% to +0.0%)"  # the same likes and the same seed
    blocks = {
        text.rpartition(" ")[0] for text in page.locator(".block:has(.key)").all_inner_texts()
    }
    assert {"latent", "colikes", "geo", "topic", "visual", "attributes"} <= blocks


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_page_is_logged_to_the_models_run(workspace, file):
    run = workspace.registry.champion("npr-spark-images").run
    with run.files(".").local("report.html") as logged:
        assert logged.read_bytes() == file.read_bytes()


def test_show_prints_the_published_lists_with_their_reasons(workspace, monkeypatch):
    likes, images, shop = found = show(workspace, "user-0001")
    own = workspace.warehouse.read("image_recommendations").rows.where("user_id = 'user-0001'")
    assert [row[:2] for row in images.rows] == [[r.rank, r.item_id] for r in sorted(own.collect())]
    liked = workspace.warehouse.read("likes").rows.where("user_id = 'user-0001'")
    latest_first = [row.item_id for row in liked.orderBy(liked.timestamp.desc()).collect()]
    assert [row[0] for row in likes.rows] == latest_first[:10]
    assert {row[-1] for row in images.rows} <= set(latest_first)
    assert all(row[-1] for row in shop.rows)
    monkeypatch.setattr(display.console, "_width", 400)
    with display.console.capture() as terminal:
        display.result(found)
    assert TITLE in terminal.get()
    with pytest.raises(DataError, match="no list for the user ' OR 1=1"):
        show(workspace, "' OR 1=1")


def test_attributes_serve_a_user_with_no_likes_and_rare_values_are_not_stored(workspace):
    users = workspace.warehouse.read("users").rows.toPandas().set_index("user_id")["attributes"]
    assert {value.partition("=")[0] for value in users.explode().dropna()} == {"hobby", "browser"}
    lists = workspace.warehouse.read("image_recommendations").rows
    own = sorted(lists.where(lists.user_id == NEWCOMER).collect())
    assert {row.source for row in own} == {"fold-in"}
    run = workspace.registry.champion("npr-spark-images").run
    model = mlflow.pyfunc.load_model(run.files("model").uri)
    asked = pd.DataFrame({"user_id": [NEWCOMER], "attributes": [list(users[NEWCOMER])]})
    assert model.predict(asked)["item_ids"][0] == [row.item_id for row in own]
