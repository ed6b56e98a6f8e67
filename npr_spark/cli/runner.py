"""Running jobs in a process of our own."""

import logging
import os
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from npr_spark.cli import display
from npr_spark.config import load_config
from npr_spark.config.checks import check_sources

if TYPE_CHECKING:
    from npr_spark.jobs.workspace import Workspace

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    # Threads that spin while they wait make training many times slower on a busy machine.
    "GOMP_SPINCOUNT": "10000",
}

log = logging.getLogger(__name__)


def run_jobs(jobs: Sequence[str], config_file: Path, overrides: Sequence[str]) -> "Workspace":
    config = load_config(config_file, overrides)
    if "ingest" in jobs:
        check_sources(config)
    if not {"ingest", "features", "sample"}.issuperset(jobs):
        config.tracking_uri()
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)

    from npr_spark.jobs.workspace import Workspace
    from npr_spark.storage.session import start_spark

    display.show_progress()
    workspace = Workspace(start_spark(config.spark), config)
    for job in jobs:
        display.heading(job)
        started = time.perf_counter()
        result = getattr(import_module(f"npr_spark.jobs.{job}"), job)(workspace)
        if job == "evaluate":
            display.metrics(result)
        log.info("%s took %.1f s", job, time.perf_counter() - started)
    return workspace
