"""The Python API on a session that is not ours. With --catalog, a schema is the warehouse."""

from pathlib import Path

import pandas as pd
import photo_site
import pytest
from photo_site import ITEMS, SETTINGS, USERS, K, ranked

from npr_spark import Recommender
from npr_spark.errors import ConfigError, DataError, SetupError
from npr_spark.storage.session import EVERYWHERE, require_lasting_catalog

LAST_COMMIT = "spark.databricks.delta.lastCommitVersionInSession"

THEIRS = {
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "false",
}


def state_of(spark):
    settings = {row.key: row.value for row in spark.sql("SET").collect() if row.key != LAST_COMMIT}
    views = [table.name for table in spark.catalog.listTables() if table.isTemporary]
    return settings, views, spark.catalog.currentDatabase()


@pytest.fixture(scope="module")
def theirs(spark):
    for key, value in THEIRS.items():
        spark.conf.set(key, value)
    yield spark
    for key in THEIRS:
        spark.conf.set(key, EVERYWHERE[key]) if key in EVERYWHERE else spark.conf.unset(key)


@pytest.fixture(scope="module")
def frames(theirs):
    frames = {name: theirs.createDataFrame(rows) for name, rows in photo_site.tables().items()}
    frames["likes"] = frames["likes"].withColumnRenamed("user_id", "member").cache()
    frames["items"].write.format("delta").saveAsTable("site_items")
    return frames


@pytest.fixture(scope="module")
def fitted(theirs, frames, tmp_path_factory, pytestconfig):
    before, files = state_of(theirs), tmp_path_factory.mktemp("api")
    warehouse = "spark_catalog.api" if pytestconfig.getoption("catalog") else files
    recommender = Recommender(theirs, warehouse, files=files, **SETTINGS)
    likes = {"table": frames["likes"], "columns": {"user_id": "member"}}
    lists = recommender.fit(likes, items="site_items").recommend()
    products = recommender.recommend_products(frames["photos"], frames["products"], k=2)
    return recommender, lists, products, before


def test_frames_and_table_names_give_lists_in_the_warehouse(theirs, frames, fitted):
    recommender, lists, products, _ = fitted
    assert list(map(len, ranked(lists).values())) == [K] * USERS
    assert lists.join(recommender.table("likes"), ["user_id", "item_id"]).isEmpty()
    where = recommender.config.warehouse
    name = (
        "api.image_recommendations"
        if "/" not in where
        else f"delta.`{where}/image_recommendations`"
    )
    assert ranked(theirs.table(name)) == ranked(lists)
    assert list(map(len, ranked(products, "product_id").values())) == [2] * 20
    assert recommender.table("likes").count() == frames["likes"].count()


def test_the_session_and_its_cache_are_as_they_were(theirs, frames, fitted):
    assert state_of(theirs) == fitted[-1]
    assert frames["likes"].storageLevel.useMemory


def test_a_new_recommender_goes_on_from_the_warehouse(theirs, fitted):
    first, lists, *_ = fitted
    again = Recommender(theirs, first.config.warehouse, files=first.config.files)
    metrics = {(row.ranker, row.k): row.ndcg for row in again.evaluate().collect()}
    assert metrics["model", 10] > metrics["popular", 10]
    assert again.similar(k=2).count() == 2 * ITEMS
    assert "user-" in Path(again.report()).read_text()

    best, second, *_ = ranked(lists)["user-0007"]
    denied = theirs.createDataFrame([(best,)], "item_id string")
    asked = theirs.createDataFrame([("user-0007",), ("stranger",)], "user_id string")
    some = again.with_settings(filters={"images": {"denied": denied}}).recommend(1, users=asked)
    assert ranked(some)["user-0007"] == [second]
    assert ranked(some, "source")["stranger"] == ["fallback"]
    assert ranked(again.table("image_recommendations")) == ranked(lists)


def test_compare_gives_numbers_and_leaves_the_tables_alone(fitted):
    recommender, lists, *_ = fitted
    rows = recommender.with_settings(train={"contexts": []}).compare(tonight=lists).collect()
    assert [row.lists for row in rows][2:] == ["MLlib ALS", "tonight"]
    assert rows[0].ndcg_at_5_low < rows[0].ndcg_at_5 < rows[0].ndcg_at_5_high
    assert rows[-1].recall_at_5 == 0  # they leave out every like, the held-out ones too
    assert recommender.table("likes").count() == 1800


def test_a_collapse_of_the_likes_is_seen_across_an_ingest_of_photos(frames, fitted):
    few = frames["likes"].withColumnRenamed("member", "user_id").limit(100)
    with pytest.raises(DataError, match="likes: rows kept fell from 1,800"):
        fitted[0].fit(few)


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_another_table_of_our_name_is_kept(theirs, frames, tmp_path, kind):
    theirs.sql(f"CREATE SCHEMA has_{kind}")
    theirs.range(3).write.format(kind).saveAsTable(f"has_{kind}.items")
    recommender = Recommender(theirs, f"spark_catalog.has_{kind}", files=tmp_path)
    with pytest.raises(DataError, match="items table that npr-spark did not write"):
        recommender.fit(frames["likes"].withColumnRenamed("member", "user_id"))
    assert theirs.table(f"has_{kind}.items").count() == 3


def test_new_data_keeps_the_conditions_of_the_settings(theirs, frames, tmp_path, monkeypatch):
    for job in ("features", "sample", "train"):
        monkeypatch.setattr(f"npr_spark.jobs.{job}.{job}", lambda _: None)
    likes = {"path": "old.csv", "columns": {"user_id": "member"}, "where": "member = 'user-0001'"}
    recommender = Recommender(theirs, tmp_path, sources={"likes": likes}).fit(frames["likes"])
    assert {row.user_id for row in recommender.table("likes").collect()} == {"user-0001"}
    before = recommender.config
    with pytest.raises(DataError):
        recommender.fit("nowhere")
    assert recommender.config == before


def test_a_catalog_that_forgets_is_refused_or_explained(theirs, frames, tmp_path, pytestconfig):
    if pytestconfig.getoption("connect"):
        pytest.skip("a server's catalog outlives its clients")
    recommender = Recommender(theirs, "spark_catalog.lost", files=tmp_path)
    with pytest.raises(ConfigError, match="would be forgotten"):
        require_lasting_catalog(theirs, recommender.config)
    root = theirs.conf.get("spark.sql.warehouse.dir").removeprefix("file:")
    theirs.range(1).write.format("delta").save(f"{root}/lost.db/likes")
    with pytest.raises(SetupError, match="the catalog has forgotten"):
        recommender.fit(frames["likes"].withColumnRenamed("member", "user_id"))
    assert theirs.read.format("delta").load(f"{root}/lost.db/likes").columns == ["id"]


def test_bad_inputs_are_named(theirs, frames, tmp_path):
    recommender = Recommender(theirs, tmp_path / "w")
    with pytest.raises(ConfigError, match=r"likes is a pandas\.DataFrame"):
        recommender.fit(pd.DataFrame())
    with pytest.raises(DataError, match="the DataFrame for likes has no column user_id"):
        recommender.fit(frames["likes"])
    with pytest.raises(DataError, match="cannot read nowhere"):
        recommender.fit("nowhere")
    with pytest.raises(ConfigError, match=r"no catalog my\. .* write \./my\.tables"):
        Recommender(theirs, "my.tables", files=tmp_path).table("likes")

    (folder := tmp_path / "likes" / "user_id=007").mkdir(parents=True)
    (folder / "a.csv").write_text("item_id\n1\n")
    with pytest.raises(DataError, match="would read the folder user_id=007"):
        recommender.fit(folder.parent)
