"""A site's bad nights, on a copy of a warehouse that format 3 stored. The tests run in order."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import yaml
from photo_site import USERS, K, ranked
from stored_files import checksums, holding, released_site

from benchmarks.servers import environment
from npr_spark.config import load_config
from npr_spark.errors import ConfigError, DataError, RefusedModelError
from npr_spark.jobs.clean import clean
from npr_spark.jobs.export import export
from npr_spark.workspace import Workspace

DELETED = "user-0000"  # the least id, which format 3 also wrote in its logs
UPLOADS = {f"photo-{n:04}" for n in range(0, 100, 4)}
LIST_TABLES = ("image_recommendations", "arm_b", "similar_items", "product_recommendations")


class Site:
    def __init__(self, spark, config):
        self.spark, self.config, self.folder = spark, config, config.parent

    def workspace(self, *overrides):
        return Workspace(self.spark, load_config(self.config, overrides))

    def lists(self, table="image_recommendations", column="item_id"):
        return ranked(self.workspace().warehouse.read(table).rows, column)

    def ids_in(self, table):
        rows = self.workspace().warehouse.read(table).rows
        names = [name for name in rows.columns if name.endswith("_id")]
        return {value for row in rows.select(*names).collect() for value in row}

    def champion(self, kind):
        registry = self.workspace().registry
        return registry.champion(getattr(registry, f"{kind}_model"))

    def model(self, kind):
        return mlflow.pyfunc.load_model(self.champion(kind).run.files("model").uri)

    def runs(self, job):
        rows = self.workspace().warehouse.read("runs").rows.where(f"job = '{job}'")
        return rows.orderBy("at").collect()


@pytest.fixture(scope="module")
def original(spark, tmp_path_factory):
    return Site(spark, released_site(tmp_path_factory.mktemp("original")))


@pytest.fixture(scope="module")
def site(spark, original, tmp_path_factory):
    """A copy with deny lists. Whatever is done to it, the original stays as it was."""
    original.champion("image")
    before = checksums(original.folder)
    shutil.copytree(original.folder, folder := tmp_path_factory.mktemp("copy") / "site")
    site = Site(spark, folder / "config.yaml")
    site.first_lists = site.lists()
    site.denied = next(x for x in site.first_lists["user-0009"] if x not in UPLOADS)
    site.denied_product = site.lists("product_recommendations", "product_id")["user-0001"][0]
    (folder / "deleted.csv").write_text(f"user_id\n{DELETED}\n")
    (folder / "denied.csv").write_text(f"item_id\n{site.denied}\n")
    (folder / "recalled.csv").write_text(f"product_id\n{site.denied_product}\n")
    filters = {
        "deleted_users": "deleted.csv",
        "images": {"denied": "denied.csv"},
        "products": {"denied": "recalled.csv"},
    }
    site.config.write_text(site.config.read_text() + yaml.safe_dump({"filters": filters}))
    site.forbidden = {DELETED, site.denied, site.denied_product, *UPLOADS}
    yield site
    assert checksums(original.folder) == before


def served(model, users):
    answer = model.predict(pd.DataFrame({"user_id": users}))
    return dict(zip(users, answer["item_ids"], strict=True))


def test_a_released_warehouse_opens_whole_where_it_was_restored(original, command):
    recorded = json.loads((original.folder / "served.json").read_text())
    assert served(original.model("image"), list(recorded["images"])) == recorded["images"]
    tents = original.model("product").predict(pd.DataFrame({"tags": [["tent"]]}))
    assert tents["product_ids"][0] == recorded["tent"]
    stored = original.lists()
    assert list(map(len, stored.values())) == [K] * USERS
    command("recommend", original.config, "recommend.table=again")
    assert original.lists("again") == stored


def test_a_collapse_is_refused_on_the_first_night_after_an_upgrade(original, command):
    with pytest.raises(DataError, match="likes: rows kept fell from 1,800"):
        command("ingest", original.config, "sources.likes.where=user_id < 'user-0050'")


def test_an_export_obeys_filters_that_no_job_has_applied_yet(site):
    for folder in export(site.workspace("export.path=elsewhere")):
        rows = pd.read_parquet(folder)
        listed = {value for items in rows["items"] for x in items for value in map(str, x.values())}
        assert len(rows) > 10
        assert not site.forbidden & {*rows["user_id"], *listed}


def test_a_takedown_lands_everywhere_on_a_night_with_no_sources(site, command):
    serving = site.model("image")
    assert all(site.forbidden & site.ids_in(table) for table in LIST_TABLES)
    missing = (f"sources.{name}=gone.csv" for name in ("likes", "items", "photos", "products"))
    with pytest.raises(ConfigError, match=r"sources\.likes: there is no"):
        command("run", site.config, *missing)
    assert not any(site.forbidden & site.ids_in(table) for table in LIST_TABLES)
    shortened = {
        user: [item for item in items if item not in site.forbidden]
        for user, items in site.first_lists.items()
    }
    assert site.lists() == {user: x for user, x in shortened.items() if x and user != DELETED}
    assert [row.status for row in site.runs("run")] == ["refused"]
    assert "taken down" in (site.folder / "w/_report/report.html").read_text()

    lists = served(serving, list(site.first_lists))  # which was loaded before the takedown
    assert (lists.pop(DELETED), set(map(len, lists.values()))) == ([], {K})
    assert not site.forbidden & {item for items in lists.values() for item in items}
    assert site.champion("image").number == 2


def test_a_released_champion_obeys_with_its_own_copy_of_the_code(site, tmp_path):
    photos = pd.read_parquet(site.folder / "photos.parquet").query("user_id == 'user-0001'")
    tags = [list(each) for each in photos["tags"]]
    program = f"""
import json, sys, mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model("models:/npr-spark-products@champion")
asked = {{"user_id": ["{DELETED}"] + ["user-0001"] * {len(tags)}, "tags": {[tags[0], *tags]}}}
print(json.dumps(model.predict(pandas.DataFrame(asked))["product_ids"].tolist()[:2]))
assert "{site.folder.name}/w/_mlflow" in sys.modules["npr_spark"].__file__
"""
    tracked = environment(MLFLOW_TRACKING_URI=site.workspace().config.tracking_uri())
    output = subprocess.check_output([sys.executable, "-c", program], env=tracked, cwd=tmp_path)
    deleted, other = json.loads(output)
    assert (deleted, len(other), site.denied_product in other) == ([], K, False)


def test_a_rollback_brings_nothing_back(site, command):
    command("rollback", site.config)
    assert site.champion("image").number == 1
    assert site.lists() == site.lists("arm_b")  # which version 1 made too
    assert not site.forbidden & site.ids_in("image_recommendations")
    lists = served(site.model("image"), list(site.first_lists))
    assert lists[DELETED] == []
    assert not site.forbidden & {item for items in lists.values() for item in items}
    assert [row.figures["images: to version"] for row in site.runs("rollback")] == [1]


def test_a_deny_list_that_is_half_readable_is_half_applied_and_fails(site, command):
    more = site.lists()["user-0011"][0]
    (site.folder / "broken.csv").write_text(f"item_id,why\n{more},spam\n,abuse\n")
    with pytest.raises(DataError, match=r"broken\.csv has a row that is unusable"):
        command("withdraw", site.config, "filters.images.denied=broken.csv")
    assert more not in site.ids_in("image_recommendations")
    lists = served(site.model("image"), list(site.first_lists))
    assert not {more, site.denied} & {item for items in lists.values() for item in items}
    assert [row.status for row in site.runs("withdraw")] == ["refused"]


def test_a_refused_model_does_not_stop_the_night(site, command):
    likes = pd.read_parquet(site.folder / "likes.parquet")
    newcomer = likes.query("user_id == 'user-0020'").assign(user_id="newcomer")
    pd.concat([likes, newcomer]).to_parquet(site.folder / "likes.parquet")
    poor = "train={contexts: [], neighbours: 1, epochs: 1, learning_rate: 1.0e-9}"
    with pytest.raises(RefusedModelError):
        command("run", site.config, poor, "gates={max_drop: 0.5, beat_popular: true}")
    assert site.champion("image").number == 1
    assert site.lists(column="source")["newcomer"] == ["fold-in"] * K
    assert site.champion("product").number == 3
    page = (site.folder / "w/_report/report.html").read_text()
    assert "Image lists" in page
    assert not [name for name in site.forbidden if f">{name}<" in page]


def test_clean_says_what_holds_a_deleted_user_and_then_erases_them(site):
    warehouse = site.folder / "w"
    files = checksums(warehouse)
    assert "Would delete" in [each.title for each in clean(site.workspace(), dry_run=True)]
    assert checksums(warehouse) == files

    found = {each.title: each.rows for each in clean(site.workspace("clean.keep_days=36500"))}
    until = {where: until for where, _, until in found["Still holding deleted users"]}
    assert set(until) == {Path(file).parts[0] for file in holding(warehouse, DELETED)} | {
        "rejected"
    }
    assert until["likes"].startswith("a clean after 21")

    assert [each.title for each in clean(site.workspace("clean.keep_days=0"))] == ["Deleted"]
    assert holding(warehouse, DELETED) == []
    assert holding(warehouse / "_export", "user-0005")
    exported = site.spark.read.parquet(str(next(warehouse.glob("_export/image*"))))
    assert len(exported.collect()) == USERS - 1
    assert served(site.model("image"), [DELETED, "user-0005"])["user-0005"]
    assert len(site.lists()) == USERS
