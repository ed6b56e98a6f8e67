"""Warehouses that share an MLflow store, are copied or are moved. No Spark is needed."""

import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from stored_files import checksums

from npr_spark.config.loading import config_of
from npr_spark.config.schema import sqlite_uri
from npr_spark.errors import ConfigError, DataError, SetupError
from npr_spark.storage.local_store import create_whole
from npr_spark.storage.registry import OWNER_TAG, Registry

NAME = "npr-spark-images"


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    create_whole(database := tmp_path_factory.mktemp("store") / "mlflow.db")
    return database


@pytest.fixture
def registry_of(empty_store, tmp_path):
    uri = sqlite_uri(shutil.copy(empty_store, tmp_path / "shared.db"))

    def make(warehouse, recorded=(), **mlflow):
        settings = {
            "warehouse": str(tmp_path / warehouse),
            "mlflow": {"tracking_uri": uri} | mlflow,
        }
        return Registry(config_of(settings), lambda _: recorded)

    return make


def train(registry, text="weights"):
    with registry.run("train-default") as run, run.folder("model") as folder:
        (folder / "weights.txt").write_text(text)
    registry.set_champion(
        registry.image_model, version := registry.register(registry.image_model, run)
    )
    return version


def weights(registry):
    with registry.champion(registry.image_model).run.files("model").local("weights.txt") as file:
        return file


def test_two_warehouses_keep_their_own_models_and_folders(registry_of, tmp_path):
    train(registry_of("site"), "the site's")
    train(registry_of("trial"), "the trial's")
    site, trial = registry_of("site"), registry_of("trial")
    assert (site.image_model, trial.image_model.rpartition("-")[0]) == (NAME, NAME)
    assert [weights(each).read_text() for each in (site, trial)] == ["the site's", "the trial's"]
    assert weights(trial).is_relative_to(tmp_path / "trial")
    assert (trial.own_versions(NAME), len(trial.own_runs())) == ([], 1)
    with pytest.raises(DataError, match="another warehouse made"):
        trial.champion(NAME)


def test_anothers_model_can_be_asked_for_but_not_changed(registry_of):
    train(registry_of("site"))
    borrower = registry_of("trial", image_model=NAME)
    run = borrower.champion(borrower.image_model).run
    run.log_text("report.html", "the trial's likes")
    assert run.artifacts() == ["model"]
    with pytest.raises(ConfigError, match="belongs to another warehouse"):
        train(borrower)


def test_a_copy_leaves_the_originals_models_and_a_move_keeps_them(registry_of, tmp_path):
    train(registry_of("site"), "the site's")
    shutil.copytree(tmp_path / "site", tmp_path / "copy")
    before = checksums(tmp_path / "site")
    train(copy := registry_of("copy"), "the copy's")
    assert copy.own_versions(NAME) == []
    assert checksums(tmp_path / "site") == before

    (tmp_path / "site").rename(tmp_path / "moved")
    moved = registry_of("moved")
    assert weights(moved).read_text() == "the site's"
    assert (moved.image_model, train(moved).number) == (NAME, 2)
    assert weights(moved).is_relative_to(tmp_path / "moved")


def test_one_process_writes_to_a_copys_run_and_not_to_the_originals(tmp_path):
    def registry(name):
        return Registry(config_of({"warehouse": str(tmp_path / name)}))

    train(registry("site"))
    shutil.copytree(tmp_path / "site", tmp_path / "copy")
    registry("copy").champion(NAME).run.log_text("report.html", "the copy's")
    assert [file.relative_to(tmp_path).parts[0] for file in tmp_path.rglob("*.html")] == ["copy"]


def test_runs_with_no_id_belong_to_the_warehouse_that_recorded_them(registry_of):
    site = registry_of("site")
    for version in (train(site), train(site)):
        site.client.delete_tag(version.run.id, OWNER_TAG)
    assert registry_of("new", recorded={1, 2}).image_model != NAME  # its folder is not theirs
    site = registry_of("site", recorded={2})
    assert [version.number for version in site.own_versions(site.image_model)] == [2]


def test_a_registry_that_keeps_copies_gets_a_new_version(registry_of, monkeypatch):
    site = registry_of("site")
    first, second = train(site), train(site)
    site.republish_aliased(NAME, second.run)
    assert site.champion(NAME) == second
    monkeypatch.setattr(MlflowClient, "get_model_version_download_uri", lambda *_: "s3://copy")
    site.republish_aliased(NAME, second.run)
    champion = site.champion(NAME)
    assert (champion.number, champion.run) == (3, second.run)
    assert site.replaced_by(NAME, champion) == first


def test_a_store_that_ignores_a_deletion_is_found_out(registry_of, monkeypatch):
    run = train(registry_of("site")).run
    with monkeypatch.context() as patch:
        patch.setattr(LocalArtifactRepository, "delete_artifacts", lambda *_: None)
        with pytest.raises(SetupError, match="ignores requests to delete"):
            run.delete_artifacts(["model"])
    run.delete_artifacts(["model"])
    assert not Path(run.files("model").local_path()).exists()
