"""Every command against a Spark Connect server, with catalog tables as the warehouse."""

import subprocess
import sys

import photo_site
import pyarrow.parquet as pq
import pytest
from photo_site import ITEMS, USERS, K, ranked

from benchmarks.servers import free_port

pytestmark = pytest.mark.skipif("not config.getoption('connect')", reason="it needs --connect")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return photo_site.write(tmp_path_factory.mktemp("connect"), warehouse="spark_catalog.nightly")


@pytest.fixture(autouse=True)
def remote(spark, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", f"sc://{spark.client._builder.endpoint}")
    monkeypatch.setenv("JAVA_HOME", "/nowhere")


def in_a_process(job, site, code=0):
    arguments = [sys.executable, "-m", "npr_spark", job, "--config", site]
    done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == code, done.stdout[-3000:]
    return done.stdout


def without_user(lists, number):
    """The site's first four users each own every fourth photo."""
    cut = {user: [x for x in items if int(x[-4:]) % 4 != number] for user, items in lists.items()}
    return {user: items for user, items in cut.items() if items and user != f"user-{number:04}"}


def test_two_nights_and_back(spark, command, site, caplog):
    def lists():
        return spark.table("nightly.image_recommendations")

    assert "ready to run" in in_a_process("check", site)
    command("run", site)
    first = ranked(lists())
    assert list(map(len, first.values())) == [K] * USERS
    assert len(ranked(spark.table("nightly.product_recommendations"), "product_id")) == 20
    with caplog.at_level("INFO", "npr_spark"):
        command("run", site)
    assert caplog.text.count("skipped") == 9

    (site.parent / "gone.csv").write_text("user_id\nuser-0001\n")
    paper = "train.recipe=paper", "sample.draws_per_like=1", "filters.deleted_users=gone.csv"
    command("run", site, *paper)
    assert ranked(lists(), "model_version")["user-0002"] == [2] * K
    command("rollback", site, *paper)
    assert ranked(lists()) == without_user(first, 1)


def test_the_other_commands(spark, command, site, capsys):
    (site.parent / "gone.csv").write_text("user_id\nuser-0002\n")
    expected = without_user(ranked(spark.table("nightly.image_recommendations")), 2)
    command("withdraw", site, "filters.deleted_users=gone.csv")
    command("export", site)
    (exported,) = site.parent.glob("npr-spark-files/*/_export/image_*")
    rows = pq.read_table(exported).to_pylist()
    assert {row["user_id"]: [x["item_id"] for x in row["items"]] for row in rows} == expected
    command("similar", site)
    assert spark.table("nightly.similar_items").count() == (ITEMS - ITEMS // 4) * K
    command("show", site, arguments=[min(expected)])
    assert "photo-" in capsys.readouterr().out
    command("clean", site, "filters.deleted_users=gone.csv")
    assert "Still holding deleted users" in capsys.readouterr().out


def test_a_server_that_is_not_there_is_named_without_its_token(site, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", f"sc://127.0.0.1:{free_port()}/;token=hush")
    output = in_a_process("export", site, code=1)
    assert "no Spark Connect server answers" in output
    assert "hush" not in output
