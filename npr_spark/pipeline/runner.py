"""Running jobs: their checks, lock, order, skipping and overlap, all from their specs."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from npr_spark.config import Config
from npr_spark.config.checks import NOTHING_TO_READ, check_jobs, check_places
from npr_spark.config.section import is_url
from npr_spark.errors import ConfigError, RefusedModelError
from npr_spark.job_specs import IMAGE_MODEL, JOBS, REPORT, JobSpec
from npr_spark.pipeline.freshness import Freshness
from npr_spark.pipeline.loader import JobLoader
from npr_spark.publishing.takedown import Takedown, take_down
from npr_spark.storage.locks import only_writer
from npr_spark.storage.spark_threads import call_at_once
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.workspace import Workspace

TAKEDOWN = JOBS["withdraw"]
SKIPPED = "skipped: its inputs and settings have not changed"

log = logging.getLogger(__name__)


class Runner:
    """Runs jobs in a workspace, for the command line and for `Recommender`.

    Args:
        workspace: What the jobs work with.
        on_start: Is given the name of each job as its turn comes.
        on_done: Is given a job's name and its result, which is None if it was skipped.
    """

    def __init__(
        self,
        workspace: Workspace,
        on_start: Callable[[str], None] = log.info,
        on_done: Callable[[str, Any], None] = lambda *_: None,
    ) -> None:
        self.workspace, self.on_start, self.on_done = workspace, on_start, on_done

    def run_one(self, name: str, *arguments: object) -> Any:
        """Run a job whether or not it is fresh, and return its result."""
        spec = JOBS[name]
        check_jobs(self.workspace.config, [name])
        with self._working([spec]) as loader:
            self.on_start(name)
            # A job that holds no lock may not write its key either.
            keys = self._keys(spec) if spec.nightly_with and spec.lock else []
            result = _timed(name, partial(loader.job(name), self.workspace, *arguments))
            for key in keys:
                key.record()
        self.on_done(name, result)
        return result

    def run(
        self,
        names: Collection[str],
        sources: Collection[str] | None = None,
        *,
        is_night: bool = False,
    ) -> None:
        """Run those of these jobs that are stale, and then raise the first fault, if any.

        After a refused model the rest go on with the champion. Any other fault stops them. If
        `withdraw` is among them, the takedown happens whatever becomes of the others.

        Args:
            names: The jobs, in any order.
            sources: The sources to ingest. By default, all that are set.
            is_night: Whether the config is the site's own, with all of its filters. Only then may
                a registered model serve again what it has refused.
        """
        config, takedown = self.workspace.config, Takedown()
        specs = [spec for spec in JOBS.values() if spec.name in names]
        check_places(config, names)
        with takedown.step("the config's check"):
            check_jobs(config, names)
        if not (TAKEDOWN in specs and _may_have_lists(config)):
            takedown.raise_first_fault()

        with self._working(specs) as loader:
            takedown_key = None
            for wave in _waves(specs):
                if wave == [TAKEDOWN]:
                    takedown_key = self._take_down(specs if is_night else [], takedown, loader)
                elif not _is_stopped(takedown):
                    self._run_wave(wave, sources, takedown, loader)
            if TAKEDOWN in specs:
                takedown.record(self.workspace, "run")
            takedown.raise_first_fault()
            if takedown_key:  # last, since the report is among the things that it has checked
                takedown_key.record()

    def _run_wave(
        self,
        wave: Sequence[JobSpec],
        sources: Collection[str] | None,
        outcome: Takedown,
        loader: JobLoader,
    ) -> None:
        """Run the stale ones among some jobs that can overlap."""
        stale: dict[str, list[Freshness]] = {}
        for spec in wave:
            with outcome.step(spec.name):
                loader.wait_for(spec.name)
                if outcome.faults and not self._has_something_for(spec):
                    continue
                if keys := [key for key in self._keys(spec, sources) if not key.is_fresh()]:
                    stale[spec.name] = keys
                else:
                    self.on_start(spec.name)
                    log.info(SKIPPED)
                    self.on_done(spec.name, None)
        if not stale or _is_stopped(outcome):
            return

        def run_job(name: str) -> None:
            with outcome.step(name):
                call = partial(loader.job(name), self._for(stale[name]))
                results[name] = _timed(name, call)

        self.on_start(" and ".join(stale))
        loader.start_at(first := next(iter(stale)))
        results: dict[str, Any] = {}
        if len(stale) == 1:  # which may need no Spark at all
            run_job(first)
        else:
            with outcome.step(first):
                call_at_once(self.workspace.spark, [partial(run_job, name) for name in stale])
        for name, result in results.items():
            with outcome.step(name):
                self.on_done(name, result)
                for key in stale[name]:
                    key.record()

    def _take_down(
        self, specs: Sequence[JobSpec], takedown: Takedown, loader: JobLoader
    ) -> Freshness | None:
        """Apply the rules everywhere, unless nothing has changed. Return the key to record.

        `specs` are the night's jobs, whose models may get back what the rules allow again.
        """
        loader.wait_for(*JOBS)
        self.on_start(TAKEDOWN.name)
        key = None
        with suppress(Exception):  # if it cannot be told, the takedown runs and names the cause
            key = Freshness(self.workspace, TAKEDOWN, variant=" ".join(spec.name for spec in specs))
            if not takedown.faults and key.is_fresh():
                log.info(SKIPPED)
                return key
        written = {table for spec in specs for table in spec.writes}
        if self.workspace.config.recommend.table != IMAGE_LISTS:
            written.discard(IMAGE_LISTS)
        take_down(
            self.workspace, takedown, lists_are_new=not _is_stopped(takedown), written=written
        )
        return key

    def _keys(self, spec: JobSpec, sources: Collection[str] | None = None) -> list[Freshness]:
        """Return a job's key, or one for each of its groups of sources that is set and wanted."""
        if not spec.source_groups:
            return [Freshness(self.workspace, spec)]
        given = self.workspace.config.sources.given(sources or spec.writes)
        groups = [group for group in spec.source_groups if group[0] in given]
        if not groups:
            raise ConfigError(NOTHING_TO_READ)
        return [Freshness(self.workspace, spec.narrowed(group)) for group in groups]

    def _for(self, stale: Sequence[Freshness]) -> Workspace:
        """Return the workspace for a job, less its groups of sources that are fresh."""
        if not stale[0].spec.source_groups:
            return self.workspace
        names = [name for key in stale for name in key.spec.writes]
        return self.workspace.configured(sources=self.workspace.config.sources.only(names))

    def _has_something_for(self, spec: JobSpec) -> bool:
        """Return whether a job can run after a refused model, which may have been the first."""
        registry = self.workspace.registry
        if IMAGE_MODEL not in spec.reads or registry.find_champion(registry.image_model):
            return True
        return REPORT in spec.writes and self.workspace.warehouse.has(PRODUCT_LISTS)

    @contextmanager
    def _working(self, specs: Sequence[JobSpec]) -> Iterator[JobLoader]:
        with ExitStack() as held:
            for lock in {spec.lock for spec in specs if spec.lock}:
                held.enter_context(only_writer(self.workspace.config.home_folder(), lock))
            yield held.enter_context(JobLoader(self.workspace.config, specs))


def nightly_jobs(config: Config) -> list[str]:
    """Return the jobs that `run` runs with these sources. With none, `ingest` says so."""
    found = [spec.name for spec in JOBS.values() if config.sources.given(spec.nightly_with)]
    return list(dict.fromkeys(["ingest", *found, TAKEDOWN.name]))


def _waves(specs: Sequence[JobSpec]) -> list[list[JobSpec]]:
    """Group the jobs, in their order, into those that can run at once."""
    waves: list[list[JobSpec]] = []
    for spec in specs:
        if waves and all(map(spec.can_overlap, waves[-1])):
            waves[-1].append(spec)
        else:
            waves.append([spec])
    return waves


def _timed(name: str, call: Callable[[], Any]) -> Any:
    started = time.perf_counter()
    result = call()
    log.info("%s took %.1f s", name, time.perf_counter() - started)
    return result


def _is_stopped(outcome: Takedown) -> bool:
    return not all(isinstance(fault, RefusedModelError) for fault in outcome.faults.values())


def _may_have_lists(config: Config) -> bool:
    if config.in_catalog() or is_url(config.warehouse):
        return True
    return any(Path(config.warehouse).glob("*/_delta_log"))
