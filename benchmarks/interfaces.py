"""Each job and each registered model, through each way that users call it."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import processes
from benchmarks.measure import Rows, new_folder
from benchmarks.scale import paper_large
from npr_spark.cli.demo import write_demo
from npr_spark.config import load_config
from npr_spark.storage.jvm import DELTA_PACKAGE

SCRIPTS = Path(__file__).parents[1] / "jobs"
BATCH = 1000
SERVE = """
import json, sys, time
clock = [time.perf_counter()]
import mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
rows = pandas.DataFrame(json.load(sys.stdin))
model = mlflow.pyfunc.load_model(f"models:/{sys.argv[2]}@champion")
for some in (rows[:1], rows[1:2], rows, None):
    clock.append(time.perf_counter())
    if some is not None:
        model.predict(some)
steps = "import and load", "first row", "next row", "batch"
print(json.dumps({step: clock[n + 1] - clock[n] for n, step in enumerate(steps)}))
"""


def submit(script: str, config: Path, *options: str) -> list[object]:
    program = Path(sys.executable).with_name("spark-submit")
    return [
        program,
        "--packages",
        DELTA_PACKAGE,
        *options,
        SCRIPTS / f"{script}.py",
        "--config",
        config,
    ]


def jobs(_data: Path, output: Path) -> Rows:
    """Seconds for each job as a process of its own, Spark's start included."""
    small, large = new_folder(output, "small"), new_folder(output, "large")
    for name, config in {"small": write_demo(small), "large": paper_large(large)}.items():
        for job in processes.JOBS:
            if job != "products" or load_config(config).sources.products:
                command = submit(job, config, "--master", "local[*]", "--driver-memory", "3g")
                yield {
                    "input": name,
                    "job": job,
                    "command line": processes.run(config, job).seconds,
                    "spark-submit": processes.measured(command, config.with_name("s.log")).seconds,
                }


def serving(_data: Path, output: Path) -> Rows:
    """Seconds in a new process, for the models that `interfaces` and `scale` have registered."""
    for file in sorted((output / "work").glob("*/*.yaml")):
        if file.parent.name not in ("small", "large", "scale-10"):
            continue
        config = load_config(file)
        users = pq.read_table(config.sources.likes.path)["user_id"].unique()[:BATCH]
        inputs = {config.mlflow.image_model: {"user_id": users.to_pylist()}}
        if photos := config.sources.photos:
            tags = pq.read_table(photos.path)["tags"][:BATCH]
            inputs[config.mlflow.product_model] = {"tags": tags.to_pylist()}
        for model, rows in inputs.items():
            command = sys.executable, "-c", SERVE, config.tracking_uri(), model
            seconds = subprocess.check_output(
                command, input=json.dumps(rows), text=True, cwd=output
            )
            yield {"input": file.parent.name, "model": model, **json.loads(seconds)}
