"""Image files and the network that reads them. The tests run in order, on one warehouse."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyspark.sql import functions as F
from tiny_network import save_network

from npr_spark.config.loading import updated
from npr_spark.config.schema import Images
from npr_spark.core.pretrained import NetworkVersion
from npr_spark.errors import DataError
from npr_spark.fitting.warm_starts import champions_start
from npr_spark.image_cache.extraction import files_of
from npr_spark.image_cache.features import with_image_features
from npr_spark.image_cache.networks import TABLE, pinned_network
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import train
from npr_spark.models.versions.manifest import NETWORK_FILE
from npr_spark.scoring.new_items import write_new_items
from npr_spark.storage import files

ITEMS = 8


def with_images(workspace, **settings):
    return workspace.configured(
        **dict(updated(workspace.config, {"features": {"images": settings}}))
    )


def as_without_revisions(workspace):
    """Leaves the table as it was before it had that column."""
    rows = workspace.warehouse.read(TABLE).rows.drop("revision").dropDuplicates(["image"])
    workspace.warehouse.write(TABLE, rows)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    for item, colour in enumerate(np.random.default_rng(0).integers(256, size=(ITEMS, 3))):
        Image.new("RGB", (40, 30), tuple(colour)).save(folder / f"{item}.png")
    shutil.copy(folder / "0.png", folder / "copy.png")
    save_network(folder / "first", seed=0)
    save_network(folder / "second", seed=1)
    return folder


@pytest.fixture(scope="module")
def workspace(workspace_in, folder):
    sources = {
        "likes": pa.table({"user_id": np.arange(40) % 10, "item_id": np.arange(40) % ITEMS}),
        "items": pa.table({"item_id": range(ITEMS), "image": [f"{n}.png" for n in range(ITEMS)]}),
    }
    quick = "train.epochs=1", "train.factors=4", "train.temperature=0.2"
    workspace = workspace_in(folder, sources, "features.images.network=first", *quick)
    for job in (ingest, features, sample, train):
        job(workspace)
    return workspace


@pytest.fixture(scope="module")
def champion(workspace):
    return workspace.registry.champion(workspace.config.mlflow.image_model)


@pytest.fixture(scope="module")
def trained_vector(workspace):
    """The visual context of the first item."""
    item = workspace.warehouse.read("items").rows.where("item_id = 0").select("item")
    return workspace.warehouse.read("item_features").rows.join(item, "item").first().visual


@pytest.fixture
def vector_of_copy(workspace, folder, champion):
    """The visual context of a new item that has the first one's pixels, or None."""

    def vector(workspace):
        copy = {"item": [ITEMS], "item_id": [ITEMS], "image": [str(folder / "copy.png")]}
        warehouse = workspace.warehouse
        warehouse.write("copied_items", pa.table(copy))
        if write_new_items(workspace, champion.run.files(), warehouse.read("copied_items")):
            return warehouse.read("new_items").to_arrow()["visual"][0].as_py()
        return None

    return vector


def test_a_new_item_goes_through_the_models_own_network(
    workspace, folder, vector_of_copy, trained_vector
):
    switched = with_images(workspace, network=str(folder / "second"))
    assert vector_of_copy(switched) == pytest.approx(trained_vector, abs=1e-4)


def test_a_warm_start_needs_the_same_network(workspace, folder, champion):
    params = champion.run.client.get_run(champion.run.id).data.params
    revision = NetworkVersion.resolve(str(folder / "first")).revision
    assert params["features.visual.revision"] == revision
    assert champions_start(workspace, params)
    assert not champions_start(workspace, params | {"features.visual.revision": "another"})


def test_rows_and_a_model_with_no_revision_stay_usable(
    workspace, folder, champion, vector_of_copy, trained_vector
):
    as_without_revisions(workspace)
    transforms = workspace.warehouse.read("context_transforms")
    notes = transforms.metadata.updated(image_revision=None)
    workspace.warehouse.write("context_transforms", transforms.rows, notes)
    with champion.run.files().local(f"contexts/{NETWORK_FILE}") as record:
        record.unlink()
    switched = with_images(workspace, network=str(folder / "second"))
    assert vector_of_copy(switched) == pytest.approx(trained_vector, abs=1e-4)
    revisions = [row.revision for row in workspace.warehouse.read(TABLE).rows.collect()]
    assert revisions == [NetworkVersion.resolve(str(folder / "first")).revision] * (ITEMS + 1)


def test_vectors_of_a_network_that_has_changed_are_not_mixed_with_new_ones(
    workspace, folder, vector_of_copy
):
    as_without_revisions(workspace)
    before = workspace.warehouse.read(TABLE).rows.orderBy("image").first()
    save_network(folder / "first", seed=2)
    assert vector_of_copy(workspace) is None
    rows = workspace.spark.createDataFrame([(before.image,)], ["image"])
    after = with_image_features(workspace, rows).first()
    assert after.visual != pytest.approx(before.visual, abs=1e-2)


def test_a_hub_id_stays_at_the_commit_that_the_table_has(workspace):
    row = workspace.warehouse.read(TABLE).rows.limit(1)
    named = row.withColumns({"network": F.lit("site/tiny"), "revision": F.lit("a" * 40)})
    workspace.warehouse.append(TABLE, named)
    assert pinned_network(workspace, Images(network="site/tiny")).revision == "a" * 40


@pytest.mark.parametrize(
    ("prefix", "cause"),
    [("https://127.0.0.1", "https: paths cannot be opened"), ("/gone", "there is no such file")],
)
def test_unreachable_files_fail_the_job_with_their_cause(workspace, folder, prefix, cause):
    paths = [f"{folder}/0.png", f"{prefix}/a.png?sig=hidden", f"{prefix}/b.png"]
    rows = workspace.spark.createDataFrame([(path,) for path in paths], ["image"])
    with pytest.raises(DataError, match=rf"2 of 3 image files .*{prefix}/a.png\?\*\*\* \({cause}"):
        with_image_features(workspace, rows)


def test_files_that_cannot_be_read_fail_past_the_share_and_are_tried_again(
    workspace, folder, monkeypatch
):
    monkeypatch.setattr(files, "content", {}.get)
    rows = workspace.spark.createDataFrame([(f"{folder}/{n}.png",) for n in (5, 6, 7)], ["image"])
    with pytest.raises(DataError, match=r"3 of 59 .*5.png \(the driver can read it"):
        with_image_features(workspace, rows, catalog_files=59)
    assert with_image_features(workspace, rows, catalog_files=60).first().visual is None
    monkeypatch.undo()
    found = with_image_features(workspace, rows).collect()
    assert [row.visual is not None for row in found] == [True] * 3


def test_a_volumes_file_is_opened_by_its_local_path(spark):
    rows = spark.createDataFrame([("dbfs:/Volumes/a/b/c/0.png",)], ["image"])
    found = files_of(rows, {"/Volumes/a/b/c/0.png": (5, 7)}.get).collect()
    assert list(map(tuple, found)) == [("dbfs:/Volumes/a/b/c/0.png", 5, 7)]
