"""Running jobs in a process of our own."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from importlib import import_module
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npr_spark.cli import display
from npr_spark.config import Config, load_config
from npr_spark.config.checks import (
    STUDIES,
    USE_THE_REGISTRY,
    allowed_jobs,
    check_jobs,
    check_places,
)
from npr_spark.config.section import is_url
from npr_spark.config.sources import Sources
from npr_spark.environment import set_environment
from npr_spark.errors import NprSparkError, RefusedModelError, UnfinishedError
from npr_spark.storage.locks import only_writer
from npr_spark.tables import PRODUCT_LISTS

if TYPE_CHECKING:
    from npr_spark.workspace import Workspace

ONLY_READ_TABLES = {"show", "report", "evaluate", "export"}
AFTER_TAKEDOWNS = ("evaluate", "report")
LITTLE_BYTES = 15_000_000

Job = Callable[..., Any]

log = logging.getLogger(__name__)


def run_jobs(
    command: str, config_file: Path, overrides: Sequence[str], *arguments: object
) -> "Workspace":
    """`command` is a job, or `run` for all that the sources allow."""
    config = load_config(config_file, overrides)
    jobs = allowed_jobs(config.sources) if command == "run" else [command]
    check_places(config, jobs)
    faults: dict[str, Exception] = {}
    try:
        check_jobs(config, jobs)
    except NprSparkError as fault:
        if command != "run" or not _may_have_lists(config):
            raise
        jobs, faults = [], {"the config's check": fault}  # takedowns still have to land
    set_environment()

    from npr_spark.storage.session import require_lasting_catalog, start_spark
    from npr_spark.workspace import Workspace

    display.show_progress()
    lock = only_writer(config.home_folder(), command if command in STUDIES else "run")
    with nullcontext() if command in ONLY_READ_TABLES else lock, _loading(jobs, config) as loaded:
        # ALS needs the optimising compiler.
        spark = start_spark(config.spark, command != "compare" and _is_little(config.sources))
        require_lasting_catalog(spark, config)
        workspace = Workspace(spark, config, own_session=True)
        if command == "run":
            _run_night(workspace, loaded, faults)
        else:
            _run(command, loaded[command], workspace, arguments, skip_unchanged=False)
    return workspace


def _run_night(
    workspace: "Workspace", jobs: Mapping[str, Future[Job]], faults: dict[str, Exception]
) -> None:
    """Run the jobs, apply takedowns whatever became of them, and raise the first fault.

    After a refused model the night goes on with the champion. Any other fault ends it.
    """
    from npr_spark.jobs.withdraw import record_takedown, take_down

    def is_stopped() -> bool:
        return not all(isinstance(fault, RefusedModelError) for fault in faults.values())

    def attempt(names: Iterable[str]) -> None:
        for name in names:
            if is_stopped() or (faults and not _has_something_for(name, workspace)):
                continue
            try:
                _run(name, jobs[name], workspace, (), skip_unchanged=True)
            except Exception as fault:
                faults[name] = fault

    attempt(name for name in jobs if name not in AFTER_TAKEDOWNS)
    wait(jobs.values())  # two threads must not import the same libraries at once
    display.heading("withdraw")
    takedown = take_down(workspace, lists_are_new=not is_stopped())
    faults |= takedown.faults
    attempt(name for name in jobs if name in AFTER_TAKEDOWNS)
    record_takedown(workspace, "run", takedown.figures, faults)


def _has_something_for(job: str, workspace: "Workspace") -> bool:
    """Return whether a job can run after a refused model, which may have been the first."""
    registry = workspace.registry
    if job == "products" or registry.find_champion(registry.image_model):
        return True
    return job == "report" and workspace.warehouse.state(PRODUCT_LISTS) is not None


def _may_have_lists(config: Config) -> bool:
    if config.in_catalog() or is_url(config.warehouse):
        return True
    return any(Path(config.warehouse).glob("*/_delta_log"))


def _run(
    name: str,
    job: Future[Job],
    workspace: "Workspace",
    arguments: Sequence[object],
    skip_unchanged: bool,
) -> None:
    from npr_spark.pipeline.freshness import Freshness

    display.heading(name)
    started, work = time.perf_counter(), job.result()
    freshness = Freshness(workspace, name) if skip_unchanged else None
    if freshness and freshness.is_current():
        log.info("skipped: its inputs and settings have not changed")
        return
    try:
        result = work(workspace, *arguments)
    except UnfinishedError as error:
        display.findings(error.findings)
        raise
    if freshness:
        freshness.note_done()
    tables = getattr(result, "tables", result)
    if isinstance(tables, list) and name != "export":
        display.findings(tables)
    log.info("%s took %.1f s", name, time.perf_counter() - started)


@contextmanager
def _loading(jobs: Sequence[str], config: Config) -> Iterator[dict[str, Future[Job]]]:
    """PyTorch and MLflow take seconds to load, and do so while this thread waits for Spark."""
    import pandas  # noqa: F401  (Spark imports it on use, and two threads must not do so at once)

    def load(job: str) -> Job:
        module = import_module(f"npr_spark.jobs.{job}")
        if job in USE_THE_REGISTRY:
            import_module("npr_spark.storage.registry").Registry(config)  # MLflow keeps it open
        return getattr(module, job)

    thread = ThreadPoolExecutor(1)
    try:
        yield {job: thread.submit(load, job) for job in jobs}
    finally:
        thread.shutdown(cancel_futures=True)


def _is_little(sources: Sources) -> bool:
    """Whether the likes are small local files, or absent."""
    try:
        files = sources.likes.local_files() if sources.likes else []
        inside = (file for path in files or () for file in chain([path], path.rglob("*")))
        totals = accumulate(file.stat().st_size for file in inside)
        return files is not None and all(total < LITTLE_BYTES for total in totals)
    except OSError:  # the job that reads them will say so, and a takedown does not need them
        return False
