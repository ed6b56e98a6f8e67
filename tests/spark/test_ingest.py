import pyarrow as pa
import pytest

from npr_spark.errors import ConfigError, DataError
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.storage.warehouse import Warehouse

LIKES = pa.table({"user_id": list("aaaabbbc"), "item_id": [1, 1, 2, 3, 1, 2, 3, 1]})


def rows(workspace, table, *columns):
    return sorted(map(tuple, workspace.warehouse.read(table).rows.select(*columns).collect()))


def test_likes_count_once_and_the_catalog_is_the_items_plus_the_liked(workspace_in, tmp_path):
    (tmp_path / "items.csv").write_text("item_id,title\n1,one\n007,unliked\n")
    workspace = workspace_in(tmp_path, {"likes": LIKES, "items": "items.csv"})
    ingest(workspace)
    assert ["".join(like) for like in rows(workspace, "likes", "user_id", "item_id")] == [
        "a1", "a2", "a3", "b1", "b2", "b3", "c1",
    ]  # fmt: skip
    catalog = [(0, "007", "unliked"), (1, "1", "one"), (2, "2", None), (3, "3", None)]
    assert rows(workspace, "items", "item", "item_id", "title") == catalog

    (tmp_path / "items.csv").write_text("item_id\nother\n")
    with pytest.raises(DataError, match=r"no item_id of likes\.parquet is in items\.csv"):
        ingest(workspace)
    assert workspace.warehouse.read("likes").version == 0


def test_the_minimum_likes_filters(workspace_in, tmp_path):
    likes = pa.concat_tables([LIKES, pa.table({"user_id": ["a", "c"], "item_id": [8, 9]})])
    sources = {"likes": likes, "users": pa.table({"user_id": list("acz")})}
    workspace = workspace_in(
        tmp_path, sources, "ingest.min_item_likes=2", "ingest.min_user_likes=2"
    )
    ingest(workspace)
    assert rows(workspace, "likes", "user_id", "item_id") == [
        (u, i) for u in "ab" for i in (1, 2, 3)
    ]
    assert rows(workspace, "items", "item_id") == [(1,), (2,), (3,)]
    assert rows(workspace, "users", "user_id") == [("a",), ("z",)]


def test_a_table_that_is_not_ours_is_never_replaced(spark, workspace_in, tmp_path):
    workspace = workspace_in(tmp_path, {"likes": LIKES})
    theirs = f"{workspace.config.warehouse}/likes"
    spark.range(3).write.format("delta").save(theirs)
    with pytest.raises(DataError, match="did not write"):
        ingest(workspace)
    with pytest.raises(ConfigError, match="where the warehouse keeps its likes table"):
        ingest(workspace_in(tmp_path, {"likes": theirs}))
    assert spark.read.format("delta").load(theirs).count() == 3


def test_a_job_names_the_job_that_must_run_first(workspace_in, tmp_path):
    with pytest.raises(DataError, match="Run ingest first"):
        sample(workspace_in(tmp_path, {}))


def test_a_table_that_was_read_stays_at_its_version(spark, tmp_path):
    warehouse = Warehouse(spark, str(tmp_path))
    warehouse.write("likes", spark.range(3), {})
    pinned = warehouse.read("likes")
    warehouse.write("likes", spark.range(5), {})
    assert (pinned.rows.count(), warehouse.read("likes").rows.count()) == (3, 5)
