"""Every command against a Spark Connect server, with catalog tables as the warehouse."""

import os
import subprocess
import sys

import photo_site
import pyarrow.parquet as pq
import pytest
from photo_site import ITEMS, USERS, K, ranked

from benchmarks.servers import free_port

pytestmark = pytest.mark.skipif("not config.getoption('connect')", reason="it needs --connect")


@pytest.fixture(scope="module")
def command(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("connect")
    config = photo_site.write(folder, warehouse="spark_catalog.nightly")
    server = f"sc://{spark.client._builder.endpoint}"

    def run(job, *arguments, server=server, code=0):
        done = subprocess.run(
            [sys.executable, "-m", "npr_spark", job, "--config", config, *arguments],
            env=os.environ | {"SPARK_REMOTE": server, "JAVA_HOME": "/nowhere"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == code, done.stdout[-3000:]
        return done.stdout

    run.folder = folder
    return run


def without_user(lists, number):
    """The site's first four users each own every fourth photo."""
    cut = {user: [x for x in items if int(x[-4:]) % 4 != number] for user, items in lists.items()}
    return {user: items for user, items in cut.items() if items and user != f"user-{number:04}"}


def test_two_nights_and_back(spark, command):
    def lists():
        return spark.table("nightly.image_recommendations")

    assert "ready to run" in command("check")
    command("run")
    first = ranked(lists())
    assert list(map(len, first.values())) == [K] * USERS
    assert len(ranked(spark.table("nightly.product_recommendations"), "product_id")) == 20
    assert command("run").count("skipped") == 8

    (command.folder / "gone.csv").write_text("user_id\nuser-0001\n")
    paper = "train.recipe=paper", "sample.draws_per_like=1", "filters.deleted_users=gone.csv"
    command("run", *paper)
    assert ranked(lists(), "model_version")["user-0002"] == [2] * K
    command("rollback", *paper)
    assert ranked(lists()) == without_user(first, 1)


def test_the_other_commands(spark, command):
    (command.folder / "gone.csv").write_text("user_id\nuser-0002\n")
    expected = without_user(ranked(spark.table("nightly.image_recommendations")), 2)
    command("withdraw", "filters.deleted_users=gone.csv")
    command("export")
    (exported,) = command.folder.glob("npr-spark-files/*/_export/image_*")
    rows = pq.read_table(exported).to_pylist()
    assert {row["user_id"]: [x["item_id"] for x in row["items"]] for row in rows} == expected
    command("similar")
    assert spark.table("nightly.similar_items").count() == (ITEMS - ITEMS // 4) * K
    assert "photo-" in command("show", min(expected))
    assert "Still holding deleted users" in command("clean", "filters.deleted_users=gone.csv")


def test_a_server_that_is_not_there_is_named_without_its_token(command):
    server = f"sc://127.0.0.1:{free_port()}/;token=hush"
    output = command("export", server=server, code=1)
    assert "no Spark Connect server answers" in output
    assert "hush" not in output
