"""Running a command in a process of our own, with a Spark session that starts on first use."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

from pyspark.sql import SparkSession

from npr_spark.cli import display
from npr_spark.config import Config, load_config
from npr_spark.config.sources import Sources
from npr_spark.environment import set_environment
from npr_spark.errors import UnfinishedError
from npr_spark.pipeline.runner import Runner, nightly_jobs
from npr_spark.storage import session
from npr_spark.workspace import Workspace

LITTLE_BYTES = 15_000_000

log = logging.getLogger(__name__)


def run_command(
    command: str, config_file: Path, overrides: Sequence[str], *arguments: object
) -> Workspace:
    """Run a job, or with `run` all that the sources allow. Return the workspace."""
    config = load_config(config_file, overrides)
    set_environment()
    display.show_progress()
    workspace = Workspace(partial(_start_spark, config, command), config, pinned=True)
    runner = Runner(workspace, display.heading, lambda _, result: display.result(result))
    try:
        if command == "run":
            runner.run(nightly_jobs(config), is_night=True)
        else:
            runner.run_one(command, *arguments)
    except UnfinishedError as error:
        display.result(error.tables)
        raise
    return workspace


def _start_spark(config: Config, command: str) -> SparkSession:
    started = time.perf_counter()
    # ALS needs the optimising compiler.
    spark = session.start_spark(config.spark, command != "compare" and _is_little(config.sources))
    session.require_lasting_catalog(spark, config)
    log.info("Spark started in %.1f s", time.perf_counter() - started)
    return spark


def _is_little(sources: Sources) -> bool:
    """Return whether the likes are small local files, or absent."""
    try:
        files = sources.likes.local_files() if sources.likes else []
        inside = (file for path in files or () for file in chain([path], path.rglob("*")))
        totals = accumulate(file.stat().st_size for file in inside)
        return files is not None and all(total < LITTLE_BYTES for total in totals)
    except OSError:  # the job that reads them will say so, and a takedown does not need them
        return False
