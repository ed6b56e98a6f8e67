"""`npr-spark check`: try all that a run needs, and go on past each fault."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.cli import display
from npr_spark.config import Config, load_config
from npr_spark.config.checks import check_jobs, check_sources
from npr_spark.config.loading import config_of
from npr_spark.config.sources import Likes, Source
from npr_spark.credentials import redacted
from npr_spark.environment import set_environment
from npr_spark.errors import NprSparkError
from npr_spark.ingest.id_joins import overlap
from npr_spark.ingest.likes import match_likes
from npr_spark.ingest.loader import SourceLoader
from npr_spark.pipeline.runner import nightly_jobs
from npr_spark.results import ResultTable
from npr_spark.storage.java import require_java
from npr_spark.storage.session import connect_server, require_lasting_catalog, start_spark
from npr_spark.workspace import Workspace

DEFAULT_CONFIG = Path("config.yaml")
# Left alone, MLflow tries a server that is down for minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}
SHOWN_ROWS, SHOWN_CHARACTERS = 3, 40
JOINS = [
    ("item_id", "likes", "items"),
    ("user_id", "likes", "users"),
    ("user_id", "photos", "likes"),
    ("product_id", "judgements", "products"),
]


class Checklist:
    """Runs checks, prints the outcome of each, and collects the faults."""

    def __init__(self) -> None:
        self.faults: list[NprSparkError] = []

    def passes(self, subject: str, trial: Callable[[], str | None]) -> bool:
        """Run a check, and return whether it passed. One that returns nothing passes silently."""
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
    """Check the machine, the config and the sources. Return the first fault's exit code, or 0."""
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
        read[name] = loader.load(name, source)
        display.result([_first_rows(f"{name}, from {source}", read[name])])

    def match(likes: Likes) -> None:
        match_likes(likes, config.sources, read)

    with SourceLoader(
        workspace.spark, workspace.frames, config.ingest.max_rejected_share
    ) as loader:
        for name, source in config.sources:
            if source:
                checks.passes(name, partial(show, name, source))
        display.result([each for each in (loader.summary(), _joins(read)) if each.rows])
        if config.sources.likes and "likes" in read:
            checks.passes("ids", partial(match, config.sources.likes))


def _first_rows(title: str, rows: DataFrame) -> ResultTable:
    found = rows.select(*map(_shortened, rows.columns)).take(SHOWN_ROWS)
    return ResultTable(title, [f"{name}\n{kind}" for name, kind in rows.dtypes], found)


def _shortened(name: str) -> Column:
    if name == "visual":
        return F.concat(F.array_size(name).cast("string"), F.lit(" values"))
    text = F.col(name).cast("string")
    cut = F.concat(F.substring(text, 1, SHOWN_CHARACTERS), F.lit("…"))
    return F.when(F.length(text) > SHOWN_CHARACTERS, cut).otherwise(text)


def _joins(sources: Mapping[str, DataFrame]) -> ResultTable:
    rows = []
    for key, ours, theirs in JOINS:
        if ours in sources and theirs in sources and key in sources[theirs].columns:
            found = overlap(sources[ours], sources[theirs], key)
            joined = f"{found.ids - found.missing:,} of {found.ids:,}"
            rows.append([key, ours, theirs, joined, found.example])
    columns = ["column", "of", "found in", "ids", "one that is not"]
    return ResultTable("Ids that join", columns, rows)
