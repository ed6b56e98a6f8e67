"""What a small run costs through each interface, as a multiple of `floor.py`."""

import json
import shutil
import statistics
import sys
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import processes
from benchmarks.data_sets import DataSet
from benchmarks.interfaces import submit
from benchmarks.measure import Rows, new_folder
from npr_spark.storage import jvm, session

ROUNDS = 3
QUICK_JVM = " ".join([*jvm.JAVA_OPTIONS, jvm.QUICK_COMPILER])
AS_DOCUMENTED = f"-XX:+UseParallelGC {jvm.QUICK_COMPILER}"  # in docs/spark-submit.md
FLOOR = {
    **session.OWN_JVM,
    **session.EVERYWHERE,
    **session.ONE_MACHINE,
    **session.DELTA_CATALOG,
    "spark.sql.extensions": session.DELTA_EXTENSION,
    "spark.jars.packages": jvm.DELTA_PACKAGE,
    "spark.driver.extraJavaOptions": QUICK_JVM,
}


def floors(data: Path, output: Path) -> Rows:
    """Yield the median seconds of each kind of work, from process start to exit."""
    sources, folder = DataSet.load(data / "movielens").sources(), new_folder(output, "fixed-cost")
    config = processes.minimal_config(folder, sources)
    user = pq.read_table(sources["likes"])["user_id"][0].as_py()
    run = [*processes.NPR_SPARK, "run", "--config", config]
    commands = {
        "floor": [
            sys.executable,
            "-m",
            "benchmarks.floor",
            folder / "warehouse",
            json.dumps(FLOOR),
        ],
        "demo": [*processes.NPR_SPARK, "demo", "--folder", folder / "warehouse"],
        "spark-submit": submit("run", config, "--master", "local[*]"),
        "spark-submit, with Java options": submit(
            "run", config, "--driver-java-options", AS_DOCUMENTED
        ),
        "Recommender": [sys.executable, "-m", "benchmarks.plain_session", config],
        "run": run,
        "run, nothing to do": run,
        "show": [*processes.NPR_SPARK, "show", user, "--config", config],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            if name not in ("run, nothing to do", "show"):
                shutil.rmtree(folder / "warehouse", ignore_errors=True)
            seconds[name].append(processes.seconds_of(command, folder / f"{name}.log"))
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    for name, median in medians.items():
        each = [round(value, 1) for value in seconds[name]]
        yield {"work": name, "seconds": median, "floors": median / medians["floor"], "each": each}
