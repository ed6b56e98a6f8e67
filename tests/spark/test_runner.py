"""What a `run` costs, and which jobs it skips."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from photo_site import ranked

from npr_spark import Recommender
from npr_spark.errors import BusyError
from npr_spark.filters.listing import Listing
from npr_spark.storage.locks import only_writer
from npr_spark.workspace import Workspace

# What a first run of images and products takes, and three more jobs, since Spark plans as it goes.
MOST_SPARK_JOBS, MOST_COMMITS = 48, 40


@pytest.fixture(scope="module")
def config(copy_of_site, command):
    """A copy has its sources in another place, so its first run is a whole one."""
    command("run", config := copy_of_site())
    return config


@pytest.fixture
def jobs_run_by(caplog):
    def call(function, *arguments, **named):
        caplog.clear()
        with caplog.at_level("INFO", "npr_spark"):
            function(*arguments, **named)
        return {line.split()[0] for line in caplog.messages if " took " in line}

    return call


def test_a_small_run_makes_few_spark_jobs_and_commits(fitted_site):
    commits = list(Path(fitted_site.workspace.config.warehouse).glob("*/_delta_log/*.json"))
    assert 0 < fitted_site.spark_jobs <= MOST_SPARK_JOBS
    assert 0 < len(commits) <= MOST_COMMITS


def test_a_run_with_nothing_to_do_needs_no_java_and_no_torch(fitted_site):
    program = """
import sys
from npr_spark.cli import main
main()
assert not {"torch", "sklearn", "matplotlib"} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", program, "run", "--config", fitted_site.config],
        env=os.environ | {"JAVA_HOME": "/nowhere"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("skipped")) == (0, 9), done.stderr


def test_a_changed_product_catalog_leaves_the_image_model_alone(config, command, jobs_run_by):
    products = pd.read_parquet(file := config.with_name("products.parquet"))
    products[1:].to_parquet(file)
    assert jobs_run_by(command, "run", config) == {"ingest", "products", "evaluate", "report"}
    workspace = command("run", config)
    assert workspace.warehouse.read("products").count() == len(products) - 1


def test_a_rollback_of_products_is_not_undone(config, command, jobs_run_by):
    command("rollback", config, arguments=[True])
    assert jobs_run_by(command, "run", config) == {"evaluate", "report"}


def test_a_setting_reruns_its_job_and_those_that_read_its_output(config, command, jobs_run_by):
    after_training = {"train", "recommend", "evaluate", "report"}
    assert jobs_run_by(command, "run", config, "train.factors=9") == after_training
    assert jobs_run_by(command, "run", config, "train.factors=9") == set()


def test_lists_that_another_writer_changed_are_written_again(spark, config, command, jobs_run_by):
    warehouse = command("run", config, "train.factors=9").warehouse
    before = ranked(warehouse.read("image_recommendations").rows)
    spark.sql(f"DELETE FROM {warehouse.home.sql_name('image_recommendations')} WHERE rank = 1")
    assert "recommend" in jobs_run_by(command, "run", config, "train.factors=9")
    warehouse = command("run", config, "train.factors=9").warehouse
    assert ranked(warehouse.read("image_recommendations").rows) == before


def test_the_api_skips_and_withdraws_as_the_command_line_does(spark, config, jobs_run_by):
    recommender = Recommender.from_file(spark, config, "train.factors=9")
    assert jobs_run_by(recommender.fit) == set()
    assert "user-0005" in ranked(recommender.table("product_recommendations"), "product_id")
    config.with_name("gone.csv").write_text("user_id\nuser-0005\n")
    recommender.with_settings(filters={"deleted_users": config.with_name("gone.csv")}).recommend()
    assert "user-0005" not in ranked(recommender.table("product_recommendations"), "product_id")

    # Other filters must not give the user back to the product model.
    recommender.with_settings(filters={"images": {"per_owner": 5}}).recommend()
    registry = Workspace(spark, recommender.config).registry
    with registry.champion(registry.product_model).run.files().local(".") as folder:
        assert Listing.load(folder).is_deleted("user-0005")


def test_a_touched_source_is_read_again(config, command, jobs_run_by):
    os.utime(config.with_name("likes.parquet"), (0, 0))
    assert {"ingest", "sample", "train"} <= jobs_run_by(command, "run", config, "train.factors=9")


def test_only_jobs_that_write_wait_for_the_lock(config, command):
    with only_writer(str(config.with_name("w")), "run"):
        with pytest.raises(BusyError):
            command("recommend", config)
        command("evaluate", config)
