"""Several trainers, and a real standalone cluster, all inside a network of loopback alone."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pyspark

from benchmarks import processes
from benchmarks.data_sets import DataSet
from benchmarks.interfaces import submit
from benchmarks.measure import Rows, new_folder

MASTER = "spark://127.0.0.1:7077"


def workers(data: Path, output: Path) -> Rows:
    """The default recipe on Gowalla, and a short paper recipe on Yelp's likes."""
    short = "train.contexts=[]", "sample.draws_per_like=1", "train.epochs=4", "train.final_epochs=1"
    for name, overrides in {"gowalla": (), "yelp": ("train.recipe=paper", *short)}.items():
        each = DataSet.load(data / name)
        for count in (1, 2):
            folder = new_folder(output, f"workers-{name}-{count}")
            config = processes.minimal_config(folder, {"likes": each.sources()["likes"]})
            settings = *overrides, f"train.workers={count}"
            cost = processes.run(config, "run", *settings, prefix=processes.LOOPBACK_ONLY)
            quality = each.quality_of_table(processes.lists_table(config))
            yield {"data set": name, "workers": count, **quality, "train": cost.jobs["train"]}


def standalone(data: Path, output: Path) -> Rows:
    """The whole run on Yelp, with a master, two workers of one core, and two trainers."""
    yelp, folder = DataSet.load(data / "yelp"), new_folder(output, "cluster")
    config = processes.minimal_config(folder, yelp.sources())
    command = *processes.LOOPBACK_ONLY, sys.executable, "-m", "benchmarks.cluster", config
    cost = processes.measured(command, folder / "run.log")
    quality = yelp.quality_of_table(processes.lists_table(config))
    yield {**quality, "executors": len(list(folder.glob("worker-*/app-*/*"))), **cost.row()}


def run_on_a_new_cluster(config: Path) -> None:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    launch, deploy = Path(*pyspark.__path__, "bin", "spark-class"), "org.apache.spark.deploy"
    worker = launch, f"{deploy}.worker.Worker", MASTER, "--cores", "1", "--memory", "2g"
    daemons = [
        (launch, f"{deploy}.master.Master"),
        *((*worker, "--work-dir", config.with_name(f"worker-{n}")) for n in range(2)),
    ]
    with ExitStack() as running:
        for daemon in daemons:
            process = running.enter_context(subprocess.Popen([*daemon, "--host", "127.0.0.1"]))
            running.callback(process.terminate)
        options = "--master", MASTER, "--executor-memory", "2g"
        shuffles = "--conf", "spark.sql.shuffle.partitions=4"
        subprocess.run([*submit("run", config, *options, *shuffles), "train.workers=2"], check=True)


if __name__ == "__main__":
    run_on_a_new_cluster(Path(sys.argv[1]))
