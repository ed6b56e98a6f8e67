"""Whose tables they are, and what is kept of them, after weeks and other writers."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from photo_site import ranked
from stored_files import age, released_site

from npr_spark.cleaning import delta_logs
from npr_spark.cleaning.vacuum import vacuum
from npr_spark.config import load_config
from npr_spark.errors import DataError, SetupError
from npr_spark.job_specs import JOBS
from npr_spark.jobs.clean import clean
from npr_spark.jobs.products import products
from npr_spark.jobs.rollback import rollback
from npr_spark.pipeline.freshness import Freshness
from npr_spark.storage.metadata import TableMetadata
from npr_spark.workspace import Workspace


@pytest.fixture
def workspace(workspace_in, tmp_path):
    return workspace_in(tmp_path, {})


@pytest.fixture(params=[[], ["files=elsewhere"]], ids=["delta-rs", "Spark"])
def engine(request):
    """Overrides that choose the engine. Spark takes tables that lie apart from `files`."""
    return request.param


def test_a_table_stays_ours_when_delta_drops_our_commits(
    spark, workspace_in, tmp_path, engine, forget_tables
):
    warehouse = workspace_in(tmp_path, {}, *engine).warehouse
    warehouse.write("likes", spark.range(3), TableMetadata(key="it's \\ this"))
    delta_logs.drop_history(warehouse, "likes")
    forget_tables()
    assert not any(commit.metadata for commit in warehouse.log("likes").commits())
    assert warehouse.read("likes").metadata.key == "it's \\ this"
    assert warehouse.names() == ["likes"]


def test_only_a_change_of_rows_makes_a_table_stale(spark, workspace):
    warehouse, name = workspace.warehouse, workspace.warehouse.home.sql_name("likes")
    warehouse.write("likes", spark.range(3))
    Freshness(workspace, JOBS["sample"]).record()
    spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('team.url' = 'ours', 'comment' = 'Faves')")
    assert Freshness(workspace, JOBS["sample"]).is_fresh()
    spark.sql(f"DELETE FROM {name}")
    assert not Freshness(workspace, JOBS["sample"]).is_fresh()
    assert warehouse.state("likes").edited

    warehouse.write("likes", spark.range(3))
    detail = spark.sql(f"DESCRIBE DETAIL {name}").first()
    assert (detail.properties["team.url"], detail.description) == ("ours", "Faves")


def test_what_other_engines_do_to_a_local_table_is_read_right(spark, workspace):
    warehouse, rows = workspace.warehouse, pa.table({"user_id": list("abc")})
    name = warehouse.home.sql_name("likes")
    warehouse.write("likes", rows)
    DeltaTable(f"{warehouse.folder}/likes").delete("user_id = 'a'")
    assert warehouse.read("likes").to_arrow().sort_by("user_id") == rows[1:]
    spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')")
    spark.sql(f"DELETE FROM {name} WHERE user_id = 'b'")  # which leaves the row in its file
    assert warehouse.read("likes").to_arrow()["user_id"].to_pylist() == ["c"]


def test_rows_of_other_types_are_not_appended(workspace):
    workspace.warehouse.append("runs", pa.table({"job": [1]}))
    with pytest.raises(DataError, match="other columns"):
        workspace.warehouse.append("runs", pa.table({"job": ["one"]}))
    assert workspace.warehouse.read("runs").count() == 1


def test_the_users_own_tables_and_backups_are_not_ours(spark, workspace):
    warehouse, root = workspace.warehouse, Path(workspace.config.warehouse)
    warehouse.write("likes", spark.range(1))
    shutil.copytree(root / "likes", root / "likes_backup")
    spark.range(1).write.format("delta").save(str(root / "users"))
    assert warehouse.names() == ["likes"]
    assert [table.name for table in warehouse.find_own("likes", "users")] == ["likes"]


def test_a_format_that_was_never_released_is_refused(spark, workspace):
    writer = spark.range(1).write.format("delta")
    notes = json.dumps({"npr_spark_format": 2})
    writer.option("userMetadata", notes).save(f"{workspace.config.warehouse}/likes")
    with pytest.raises(DataError, match="format 2, which was never released"):
        workspace.warehouse.read("likes")


def test_a_folder_that_only_spark_can_list_is_not_taken_for_empty(
    spark, workspace_in, tmp_path, monkeypatch
):
    workspace = workspace_in(tmp_path, {}, "files=elsewhere")
    warehouse = workspace.warehouse
    (folder := Path(workspace.config.warehouse, "mine", "2024")).mkdir(parents=True)
    (folder / "holiday.jpg").write_text("pixels")

    def refuse(location):
        raise OSError("403")

    monkeypatch.setattr("npr_spark.storage.files.located", refuse)
    with pytest.raises(DataError, match="did not make"):
        warehouse.write("mine", spark.range(1))
    warehouse.write("new", spark.range(1))
    assert warehouse.names() == ["new"]
    assert [file.name for file in folder.parent.iterdir()] == ["2024"]


def test_a_folder_that_nothing_can_list_is_refused(spark, workspace):
    home = type(workspace.warehouse.home)("nosuchstore:/warehouse")
    with pytest.raises(SetupError, match="may not be empty"):
        home.claim(lambda: spark, "likes")


def test_keep_days_holds_past_a_week(spark, workspace_in, tmp_path, forget_tables):
    warehouse = workspace_in(tmp_path, {}).warehouse
    for night in (1, 2):
        warehouse.write(
            "likes", spark.range(night, numPartitions=1), TableMetadata(model_version=night)
        )
    age(Path(warehouse.folder), days=20)
    forget_tables()
    month, week = (workspace_in(tmp_path, {}, f"clean.keep_days={n}").warehouse for n in (30, 7))
    assert vacuum(month, "likes", month.retention, dry_run=False) == (0, True)
    assert week.earlier_lists("likes", 1).rows.count() == 1
    assert vacuum(week, "likes", week.retention, dry_run=False) == (1, False)
    assert week.earlier_lists("likes", 1) is None


def test_a_rollback_of_products_works_after_weeks(spark, tmp_path, forget_tables):
    config, table = released_site(tmp_path), "product_recommendations"
    age(tmp_path / "w", days=12)
    forget_tables()
    workspace = Workspace(spark, load_config(config))

    def lists(column="product_id"):
        return ranked(workspace.warehouse.read(table).rows, column)

    clean(workspace)
    first = workspace.warehouse.earlier_lists(table, 1).rows
    assert rollback(workspace, products=True) == 1
    assert (lists(), lists("generated_at")) == tuple(
        ranked(first, column) for column in ("product_id", "generated_at")
    )

    products(workspace)
    key = workspace.warehouse.read(table).metadata.key
    delta_logs.drop_history(workspace.warehouse, table)
    forget_tables()
    assert rollback(workspace, products=True) == 1
    assert lists() == ranked(first, "product_id")
    assert lists("generated_at") != ranked(first, "generated_at")
    assert workspace.warehouse.read(table).metadata.key == key  # or `run` would undo it


def test_clean_drops_a_studys_tables_and_the_features_of_deleted_photos(
    spark, workspace_in, tmp_path
):
    (tmp_path / "deleted.csv").write_text("user_id\nann\n")
    workspace = workspace_in(tmp_path, {}, "clean.keep_days=0", "filters.deleted_users=deleted.csv")
    warehouse, study = workspace.warehouse, workspace.warehouse.namespace("compare")
    photos = pa.table({"user_id": ["ann", "bob"], "image": ["ann.jpg", "bob.jpg"]})
    warehouse.write("photos", spark.createDataFrame(photos))
    warehouse.append("image_features", spark.createDataFrame(photos.select(["image"])))
    study.write("likes", spark.createDataFrame(photos))
    page = Path(study.save("compare.html", "findings"))
    clean(workspace)
    assert [row.image for row in warehouse.read("image_features").rows.collect()] == ["bob.jpg"]
    assert [file.name for file in page.parent.iterdir()] == ["compare.html"]
