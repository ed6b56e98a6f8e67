"""The workflow against Databricks' own types, and what the package does differently there."""

import re
import zipfile
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from databricks.bundles.jobs import Job

from npr_spark.cli import runner
from npr_spark.config.checks import check_jobs
from npr_spark.config.loading import config_of, load_config
from npr_spark.errors import ConfigError
from npr_spark.storage.files import spark_location
from npr_spark.storage.model_files import ModelFiles
from scripts import databricks_wheel

ROOT = Path(__file__).parents[1]
BUNDLE = yaml.safe_load((ROOT / "databricks.yml").read_text())
NIGHTLY = BUNDLE["resources"]["jobs"]["nightly"]


@pytest.fixture(autouse=True)
def on_databricks(monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "17.3")


def test_the_workflow_has_databricks_types_and_trains_on_a_gpu():
    job = Job.from_dict(NIGHTLY)
    with pytest.raises(ValueError, match="max_runs"):
        Job.from_dict(NIGHTLY | {"max_runs": 1})
    runtimes = {x.job_cluster_key: x.new_cluster.spark_version for x in job.job_clusters}
    assert [x.task_key for x in job.tasks if "gpu" in runtimes[x.job_cluster_key]] == ["train"]
    needs = {task.task_key: [x.task_key for x in task.depends_on] for task in job.tasks}
    order = list(TopologicalSorter(needs).static_order())
    assert sorted(order) == sorted(needs)
    assert sorted(["report", "train", "ingest"], key=order.index) == ["ingest", "train", "report"]


@pytest.mark.parametrize("task", NIGHTLY["tasks"], ids=lambda task: task["task_key"])
def test_a_task_reaches_its_job_with_a_good_config_and_returns(task, monkeypatch):
    values = {f"${{var.{name}}}": each["default"] for name, each in BUNDLE["variables"].items()}
    values |= {"${workspace.file_path}": str(ROOT), "{{task.name}}": task["task_key"]}
    wheel_task, calls = task["python_wheel_task"], []
    arguments = [
        re.sub(r"\$?\{[^}]*\}+", lambda x: values[x[0]], p) for p in wheel_task["parameters"]
    ]
    monkeypatch.setattr("sys.argv", ["task", *arguments])
    monkeypatch.setattr(runner, "run_command", lambda *given: calls.append(given))
    entry_points = metadata.distribution(wheel_task["package_name"]).entry_points
    entry_points[wheel_task["entry_point"]].load()()  # an exit, even with 0, would fail the task

    ((job, file, overrides, *_),) = calls
    check_jobs(config := load_config(file, overrides), [job])
    assert job == task["task_key"]
    assert (config.in_catalog(), config.tracking_uri()) == (True, "databricks")
    assert config.mlflow.image_model == "main.npr_spark.npr_images"


def test_its_wheel_asks_for_neither_spark_nor_delta(tmp_path):
    databricks_wheel.build(tmp_path)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        names = wheel.namelist()
        described = wheel.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    required = re.findall(r"^Requires-Dist: ([\w-]+)[^;\n]*$", described, re.MULTILINE)
    assert "torch" in required
    assert not [name for name in required if "spark" in name]  # nor delta-spark
    assert {"npr_spark/py.typed", "npr_spark/reporting/templates/report.html"} <= set(names)


def test_a_volume_is_opened_by_its_path_and_workspace_files_are_refused():
    assert spark_location("/Volumes/a/b/c") == "/Volumes/a/b/c"
    with ModelFiles("dbfs:/Volumes/a/b/c", "databricks").local("model") as path:
        assert path == Path("/Volumes/a/b/c/model")
    with pytest.raises(ConfigError, match="executors cannot write to /Workspace"):
        check_jobs(config_of({"warehouse": "/Workspace/tables"}), ["report"])


def test_models_go_to_a_shared_experiment_only_with_their_files_in_a_volume():
    with pytest.raises(ConfigError, match="the whole workspace could read them"):
        check_jobs(config_of({"warehouse": "main.recs", "files": "s3://bucket/x"}), ["train"])
