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
from npr_spark.config.checks import check_jobs
from npr_spark.config.sources import Sources

if TYPE_CHECKING:
    from npr_spark.jobs.workspace import Workspace

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    # Threads that spin while they wait make training many times slower on a busy machine.
    "GOMP_SPINCOUNT": "10000",
}

log = logging.getLogger(__name__)


def run_jobs(command: str, config_file: Path, overrides: Sequence[str]) -> "Workspace":
    """`command` is a job, or `run` for all that the sources allow."""
    config = load_config(config_file, overrides)
    jobs = _allowed(config.sources) if command == "run" else [command]
    check_jobs(config, jobs)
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
            display.image_metrics(result.images)
            display.product_metrics(result.products)
        log.info("%s took %.1f s", job, time.perf_counter() - started)
    return workspace


def _allowed(sources: Sources) -> list[str]:
    return [
        "ingest",
        *(["features", "sample", "train", "recommend"] if sources.likes else []),
        *(["products"] if sources.photos else []),
        *(["evaluate"] if sources.likes or sources.judgements else []),
    ]
