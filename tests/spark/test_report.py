"""`evaluate`, `report` and `show` on a second night, and on what an earlier release stored."""

import html
import re
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from stored_files import holding, released_site

from npr_spark.cleaning.erasure import Erasure
from npr_spark.config import load_config
from npr_spark.core.synthetic import synthetic_likes, synthetic_users
from npr_spark.errors import DataError
from npr_spark.jobs.evaluate import evaluate
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.report import report
from npr_spark.jobs.sample import sample
from npr_spark.jobs.show import show
from npr_spark.jobs.train import train
from npr_spark.publishing.stored_reports import WAREHOUSE_PAGE
from npr_spark.storage.local_delta import LocalTable
from npr_spark.storage.local_store import image_model_folder
from npr_spark.storage.spark_delta import SparkTable
from npr_spark.workspace import Workspace

USERS, ITEMS, NEWCOMER = 200, 120, "user-0199"
SETTINGS = [
    *("train.epochs=2", "train.factors=16", "train.recency=true", "sample.test=0.2"),
    *("recommend.k=5", "sources.users.attributes=[home, hobby, browser]"),
]


@pytest.fixture(scope="module")
def workspace(workspace_in, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    Image.new("RGB", (400, 300), "red").save(folder / "red.jpg")
    likes, items = synthetic_likes(users=USERS, items=ITEMS, likes=2400, visual=16)
    likes = likes.filter(np.asarray(likes["user_id"]) != NEWCOMER)
    images = pa.array(np.resize(["red.jpg", "red.jpg", "missing.jpg"], ITEMS))
    users = synthetic_users(USERS, ITEMS)
    sources = {
        "likes": likes.append_column("timestamp", pa.array(1_600_000_000 + np.arange(len(likes)))),
        "items": items.append_column("image", images),
        "users": users.append_column("e-mail", users["user_id"]),
    }
    workspace = workspace_in(folder, sources, *SETTINGS)
    for job in (ingest, features, sample, train, train, recommend):
        job(workspace)
    return workspace


@pytest.fixture(scope="module")
def page(workspace):
    return Path(report(workspace)).read_text()


@pytest.fixture(scope="module")
def released(spark, tmp_path_factory):
    return Workspace(spark, load_config(released_site(tmp_path_factory.mktemp("released"))))


def headings(page):
    return re.findall("<h2>(.*)</h2>", page)


def quality_rows(page):
    rows = re.findall("<tr>(<td>.*?)</tr>", page.partition("</table>")[0])
    return [re.findall("<td>(.*?)</td>", row) for row in rows]


def assert_all_agree(workspace, page):
    """The second night's gate, `evaluate` and the report give the same NDCG@20."""
    runs = workspace.warehouse.read("runs").to_arrow(where={"job": ["train"]}).sort_by("at")
    gate, evaluated = dict(runs["figures"][-1].as_py()), evaluate(workspace).images
    reported = {row[0]: row[3].split()[0] for row in quality_rows(page)}
    assert list(reported) == ["version 2", "version 1 (previous)", "most popular"]
    assert reported == {name: f"{gate[f'NDCG of {name}']:.4f}" for name in reported}
    assert evaluated["model", 20]["ndcg"] == pytest.approx(gate["NDCG of version 2"])
    assert evaluated["popular", 20]["ndcg"] == pytest.approx(gate["NDCG of most popular"])


def test_the_page_has_every_section_and_names_each_context(page):
    assert headings(page) == [
        "Quality", "Image lists", "Who gains, and what is shown",
        "Learning curves", "Places", "Evidence of taste",
    ]  # fmt: skip
    assert page.count("<figure>") == 7
    assert page.count("data:image/jpeg") > 10
    signals = set(re.findall(r'class="key".*?</span>(.*) [+-]', page))
    assert {"latent", "colikes", "geo", "topic", "visual", "attributes"} <= signals


def test_the_gate_evaluate_and_the_report_agree(workspace, page):
    assert_all_agree(workspace, page)
    assert quality_rows(page)[1][-1] == "+0.0% (+0.0% to +0.0%)"  # the same likes and seed


def test_a_released_version_is_scored_as_its_gate_did_and_its_products_are_shown(released):
    page = Path(report(released)).read_text()
    assert_all_agree(released, page)
    assert "Product lists" in headings(page)
    user = re.search("<h3>(.*)</h3>", page.partition("Product lists")[2])[1]
    products = show(released, user)[-1]
    assert all(row[-1] for row in products.rows)
    assert products.rows[0][2] in html.unescape(page)


def test_a_report_on_lists_that_obey_the_rules_reads_no_table_in_spark(
    workspace, page, monkeypatch
):
    monkeypatch.setattr(LocalTable, "rows", None)
    assert quality_rows(Path(report(workspace)).read_text()) == quality_rows(page)


def test_the_page_is_logged_to_the_models_run(workspace, page):
    run = workspace.registry.champion("npr-spark-images").run
    with run.files(".").local("report.html") as logged:
        assert logged.read_text() == Path(workspace.config.warehouse, WAREHOUSE_PAGE).read_text()


def test_show_gives_the_published_lists_with_their_reasons(workspace):
    def own_rows(table, *order):
        rows = workspace.warehouse.read(table).to_arrow(where={"user_id": ["user-0001"]})
        return rows.sort_by([order])["item_id"].to_pylist()

    likes, images = show(workspace, "user-0001")
    listed = own_rows("image_recommendations", "rank", "ascending")
    assert [tuple(row[:2]) for row in images.rows] == list(enumerate(listed, 1))
    latest_first = own_rows("likes", "timestamp", "descending")
    assert [row[0] for row in likes.rows] == latest_first[:10]
    assert {row[-1] for row in images.rows} <= set(latest_first)
    with pytest.raises(DataError, match="no list for the user ' OR 1=1"):
        show(workspace, "' OR 1=1")


@pytest.mark.parametrize(
    ("command", "unwanted", "printed"),
    [
        (["evaluate"], {"torch", "matplotlib", "sklearn"}, "On held-out likes"),
        (["show", "user-0001"], {"mlflow", "matplotlib", "sklearn"}, "from model version 2"),
    ],
    ids=["evaluate", "show"],
)
def test_a_command_needs_no_java_and_few_libraries(workspace, command, unwanted, printed):
    script = """
import sys
from npr_spark.cli.runner import run_command, session
session.start_spark = None
run_command(sys.argv[2], sys.argv[1], [], *sys.argv[3:])
print(*sys.modules)
"""
    config = Path(workspace.config.warehouse).parent / "config.yaml"
    output = subprocess.check_output(
        [sys.executable, "-c", script, config, *command], cwd=Path(__file__).parents[2], text=True
    )
    assert printed in output
    assert not unwanted & set(output.split())


def test_show_finds_the_same_model_through_the_registry(workspace):
    changes = {"registry_uri": workspace.config.tracking_uri()}
    other = workspace.configured(mlflow=workspace.config.mlflow.model_copy(update=changes))
    assert image_model_folder(other.config, 2) is None
    assert show(other, "user-0001") == show(workspace, "user-0001")


def test_attributes_serve_a_user_with_no_likes_and_rare_values_are_not_stored(workspace):
    users = workspace.warehouse.read("users").to_arrow().to_pandas()
    attributes = users.set_index("user_id")["attributes"]
    assert {x.partition("=")[0] for x in attributes.explode().dropna()} == {"hobby", "browser"}
    lists = workspace.warehouse.read("image_recommendations")
    own = lists.to_arrow(where={"user_id": [NEWCOMER]}).sort_by("rank").to_pydict()
    assert set(own["source"]) == {"fold-in"}
    run = workspace.registry.champion("npr-spark-images").run
    model = mlflow.pyfunc.load_model(run.files("model").uri)
    asked = pd.DataFrame({"user_id": [NEWCOMER], "attributes": [list(attributes[NEWCOMER])]})
    assert model.predict(asked)["item_ids"][0] == own["item_id"]


def test_erasure_reaches_the_stored_scores(workspace):
    run = workspace.registry.version("npr-spark-images", 1).run  # which no other test reads
    folder = run.files("held_out").local_path()
    before = pq.read_table(folder / "scores.parquet")
    user = before["user_id"][0].as_py()
    Erasure(workspace.spark.createDataFrame(pa.table({"user_id": [user]}))).from_run(run, False)
    assert holding(folder, user) == []
    assert pq.read_table(folder / "scores.parquet").equals(before.slice(1), check_metadata=True)


def test_show_takes_the_likes_as_they_are_today(workspace):
    likes = workspace.warehouse.read("likes")
    own = likes.to_arrow(where={"user_id": ["user-0001"]}).sort_by([("timestamp", "descending")])
    workspace.warehouse.write("likes", own.take([3, 1, 2]), likes.metadata)
    shown = show(workspace, "user-0001")[0]
    assert [row[0] for row in shown.rows] == own["item_id"][1:4].to_pylist()


def test_spark_finds_as_many_items_as_the_report_asks_for(workspace):
    items = workspace.warehouse.read("items")
    through_spark = SparkTable(items.name, items.state, items.rows)
    found = through_spark.to_arrow(["item"], where={"item": range(100, 2000)})
    assert sorted(found["item"].to_pylist()) == list(range(100, ITEMS))
