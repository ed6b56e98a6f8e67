"""A night's run on Gowalla, from process start to committed table, beside the MLlib job."""

import sys
from pathlib import Path

from benchmarks import processes
from benchmarks.data_sets import DataSet
from benchmarks.measure import Rows, new_folder
from benchmarks.peers.tuning import tuned


def beside_mllib(data: Path, output: Path) -> Rows:
    gowalla, folder = DataSet.load(data / "gowalla"), new_folder(output, "whole-run")
    settings, table = tuned("MLlib ALS", gowalla, output), folder / "als"
    job = sys.executable, "-m", "benchmarks.peers.mllib", gowalla.sources()["likes"], table
    theirs = processes.measured([*job, settings["alpha"], settings["regParam"]], folder / "als.log")
    yield {"job": "MLlib", **gowalla.quality_of_table(table), **theirs.row()}

    config = processes.minimal_config(folder, gowalla.sources())
    ours = processes.run(config)
    quality = gowalla.quality_of_table(processes.lists_table(config))
    yield {"job": "npr-spark", **quality, **ours.row(), "ratio": theirs.seconds / ours.seconds}
