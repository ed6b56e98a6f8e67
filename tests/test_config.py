import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from npr_spark.config import load_config
from npr_spark.config.checks import check_jobs
from npr_spark.credentials import redacted
from npr_spark.errors import ConfigError, SetupError
from npr_spark.storage.java import require_java
from npr_spark.storage.locks import only_writer

ROOT = Path(__file__).parents[1]
MINIMAL = "warehouse: out\nsources:\n  likes: likes.csv\n"


@pytest.fixture
def config_file(tmp_path):
    (tmp_path / "likes.csv").write_text("user_id,item_id\n1,2\n")
    (tmp_path / "likes.xlsx").touch()
    (path := tmp_path / "config.yaml").write_text(MINIMAL)
    return path


def test_paths_are_relative_to_the_file_and_overrides_reach_any_key(config_file):
    overrides = ["recommend.k=7", "sources.likes.options.sep=;", "spark.spark.driver.memory=2g"]
    config = load_config(config_file, overrides)
    assert config.warehouse == str(config_file.parent / "out")
    assert config.sources.likes.path == str(config_file.parent / "likes.csv")
    assert config.sources.likes.options == {"sep": ";"}
    assert config.recommend.k == 7
    assert config.spark == {"spark.driver.memory": "2g"}


def test_mlflow_is_under_the_warehouse_unless_the_environment_says(config_file, monkeypatch):
    config = load_config(config_file)
    assert config.tracking_uri() == f"sqlite:///{config.warehouse}/_mlflow/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5000")
    assert config.tracking_uri() == "http://127.0.0.1:5000"


def test_credentials_in_urls_are_hidden():
    text = "postgresql://me:p@ss@db/x https://h/a?x=1&sig=abc abfss://box@account/y"
    assert redacted(text) == "postgresql://***@db/x https://h/a?x=1&*** abfss://box@account/y"
    text = "s3a://id:a/b+c@bucket/x https://token@h/x hdfs://h:8020/me@site"
    assert redacted(text) == "s3a://***@bucket/x https://***@h/x hdfs://h:8020/me@site"


def test_a_second_writer_is_turned_away_before_spark_starts(config_file):
    with only_writer(load_config(config_file).warehouse, "run"):
        command = [sys.executable, "-m", "npr_spark", "run", "--config", config_file]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "another npr-spark is writing" in done.stderr) == (5, True)


def test_a_schema_is_no_path_and_gets_a_folder_for_its_files(config_file):
    config = load_config(config_file, ["warehouse='`my-site`.recs'", "sources.likes={table: x}"])
    assert config.in_catalog()
    assert config.folder() == str(config_file.parent / "npr-spark-files" / "my-site.recs")
    assert not load_config(config_file, ["warehouse=./main.recs"]).in_catalog()
    own = load_config(
        config_file, ["warehouse=main.recs", "sources.likes={table: main.recs.Likes}"]
    )
    with pytest.raises(ConfigError, match="a table that ingest writes"):
        check_jobs(own, ["ingest"])


@pytest.mark.parametrize(
    ("job", "override", "command"),
    [
        ("tune", "tune.method=optuna", "pip install 'optuna>=4'"),
        ("train", "train.reader=petastorm", r"pip install .*petastorm==0\.12\.1 pyarrow==14"),
        ("products", "products.k=3", "pip install 'transformers>=5'"),
    ],
)
def test_a_missing_extra_is_named_with_its_command(
    config_file, monkeypatch, job, override, command
):
    monkeypatch.setattr("npr_spark.extras.find_spec", lambda _: None)
    with pytest.raises(SetupError, match=command):
        check_jobs(load_config(config_file, [override]), [job])


def test_a_file_saved_on_windows_is_read(config_file):
    config_file.write_bytes(MINIMAL.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Path(load_config(config_file).warehouse).name == "out"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trian.epochs=3", "unknown key trian"),
        ("train.epoch=3", "unknown key train.epoch"),
        ("recommend.k=0", "recommend.k: Input should be greater than or equal to 1"),
        ("recommend.k", "expected key=value"),
        ("train.dropout=0.1", "the default recipe has no dropout"),
        ("train={recipe: ncf, contexts: [geo]}", "the ncf recipe takes no item context"),
        ("experiment.train.bpr.dropout=0.5", "the bpr recipe has no dropout"),
        ("recommend.users=likes.csv", "need a table of their own"),
        ("recommend.table=likes", "has a likes table of its own"),
        ("sources.likes=s3a://me:secret@bucket/a.csv", "not in a URL"),
        ("sample.test=0.95", "leave no likes to train on"),
        ("sources.items=gone.csv", "gone.csv"),
        ("sources.items=likes.xlsx", "set `format`"),
        ("sources.likes=", "set sources.likes"),
        ("warehouse=s3a://bucket/x", "needs MLFLOW_TRACKING_URI"),
        ("warehouse=[", "not valid YAML"),
    ],
)
def test_a_bad_config_is_refused_in_one_line_before_spark_starts(config_file, override, message):
    command = [sys.executable, "-m", "npr_spark", "run", "--config", config_file, override]
    # With no Java, reaching Spark would give another message.
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"JAVA_HOME": "/-"}
    )
    (line,) = done.stderr.splitlines()
    assert message in line
    assert "secret" not in line
    assert done.returncode == 2


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/**/*.yaml")), ids=str)
def test_the_shipped_configs_are_valid(path):
    assert load_config(path).sources.given(["likes", "photos"])


def test_the_reference_page_is_current():
    page = runpy.run_path(ROOT / "scripts/config_reference.py")["page"]()
    assert (ROOT / "docs/configuration.md").read_text() == page + "\n", "run `make docs`"


@pytest.mark.parametrize(
    ("banner", "message"),
    [(None, "no Java in JAVA_HOME"), ('java version "1.8.0_391"', "Java 8"), ("", "does not run")],
)
def test_a_missing_or_wrong_java_says_what_to_install(tmp_path, monkeypatch, banner, message):
    if banner is not None:
        (java := tmp_path / "bin" / "java").parent.mkdir()
        java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(SetupError, match=f"{message}.*Install JDK 17"):
        require_java()
