"""`npr-spark check`: try all that a run needs, and go on past each fault."""

import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame

from npr_spark.cli import display
from npr_spark.config import Config, load_config
from npr_spark.config.checks import check_jobs, check_sources
from npr_spark.config.loading import config_of
from npr_spark.config.sources import Likes, Source
from npr_spark.credentials import redacted
from npr_spark.environment import set_environment
from npr_spark.errors import NprSparkError
from npr_spark.ingest import preview
from npr_spark.ingest.intake import Intake
from npr_spark.ingest.like_sources import matched
from npr_spark.pipeline.runner import nightly_jobs
from npr_spark.storage.java import require_java
from npr_spark.storage.session import connect_server, require_lasting_catalog, start_spark
from npr_spark.workspace import Workspace

DEFAULT_CONFIG = Path("config.yaml")
# Left alone, MLflow tries a server that is down for minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}


class Checklist:
    def __init__(self) -> None:
        self.faults: list[NprSparkError] = []

    def passes(self, subject: str, trial: Callable[[], str | None]) -> bool:
        """A trial that returns nothing shows only if it fails."""
        try:
            if found := trial():
                display.verdict("ok", subject, redacted(found))
        except Exception as error:
            fault = error if isinstance(error, NprSparkError) else _unforeseen(error)
            if str(fault) not in map(str, self.faults):
                display.verdict("FAULT", subject, redacted(str(fault)))
                self.faults.append(fault)
            return False
        return True


def _unforeseen(error: Exception) -> NprSparkError:
    cause = " ".join(str(error).strip().splitlines()[:2])[:400]
    if "ClassNotFoundException" in cause or "No FileSystem for scheme" in cause:
        cause += ". Give Spark that store's jars, such as hadoop-aws for S3."
    return NprSparkError(f"{type(error).__name__}: {cause}")


def check_all(config_file: Path | None, overrides: Sequence[str]) -> int:
    """Returns the first fault's exit code, or 0."""
    set_environment()
    os.environ.update(IMPATIENT)
    display.show_progress()
    checks = Checklist()
    if config_file or overrides or DEFAULT_CONFIG.exists():
        config = load_config(config_file or DEFAULT_CONFIG, overrides)
        checks.passes("config", partial(check_jobs, config, nightly_jobs(config)))
        _check(checks, config)
    else:
        display.heading("there is no config.yaml, so only the machine is checked")
        with tempfile.TemporaryDirectory() as folder:
            _check(checks, config_of({"warehouse": folder}))
    display.heading(f"faults to mend: {len(checks.faults)}" if checks.faults else "ready to run")
    return checks.faults[0].exit_code if checks.faults else 0


def _check(checks: Checklist, config: Config) -> None:
    from npr_spark.cli import probes  # it imports MLflow, which reads the environment

    for subject, probe in {"reader": probes.reader, "GPU": probes.gpu}.items():
        checks.passes(subject, partial(probe, config))
    checks.passes("MLflow", partial(probes.registry, config))
    if not (connect_server(config.spark) or checks.passes("Java", require_java)):
        return
    started = []

    def start() -> str:
        started.append(Workspace(spark := start_spark(config.spark), config))
        require_lasting_catalog(spark, config)
        return probes.delta(started[0])

    checks.passes("Delta", start)
    for workspace in started:
        checks.passes("executors", partial(probes.executors, workspace))
        _check_sources(checks, workspace)


def _check_sources(checks: Checklist, workspace: Workspace) -> None:
    config, read = workspace.config, dict[str, DataFrame]()

    def show(name: str, source: Source) -> None:
        check_sources(config, "sources", {name: source})
        read[name] = intake.read(name, source)
        display.result([preview.first_rows(f"{name}, from {source}", read[name])])

    def match(likes: Likes) -> None:
        matched(likes, config.sources, read)

    with Intake(workspace) as intake:
        for name, source in config.sources:
            if source:
                checks.passes(name, partial(show, name, source))
        display.result([each for each in (intake.summary(), preview.joins(read)) if each.rows])
        if config.sources.likes and "likes" in read:
            checks.passes("ids", partial(match, config.sources.likes))
