"""Importing jobs ahead of their turn. PyTorch and MLflow load while Spark starts."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

from npr_spark.config import Config
from npr_spark.job_specs import JobSpec

Job = Callable[..., Any]


class JobLoader(AbstractContextManager["JobLoader"]):
    """Imports nothing until a job has to run, and then that job and all later ones, in a thread."""

    def __init__(self, config: Config, specs: Sequence[JobSpec]) -> None:
        self._config, self._specs = config, list(specs)
        self._thread = ThreadPoolExecutor(1)
        self._jobs: dict[str, Future[Job]] = {}

    def start_at(self, name: str) -> None:
        """Begin to import a job and those after it, unless that has begun."""
        if self._jobs:
            return
        import pandas  # noqa: F401  (Spark imports it on use, and two threads must not at once)

        first = [spec.name for spec in self._specs].index(name)
        self._jobs = {x.name: self._thread.submit(self._load, x) for x in self._specs[first:]}

    def job(self, name: str) -> Job:
        """Return a job's function."""
        self.start_at(name)
        return self._jobs[name].result()

    def wait_for(self, *names: str) -> None:
        """Wait for those of these jobs that are being loaded, before using their libraries."""
        wait([self._jobs[name] for name in names if name in self._jobs])

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _load(self, spec: JobSpec) -> Job:
        module = import_module(f"npr_spark.jobs.{spec.name}")
        if spec.uses_registry and len(self._specs) > 1:
            # This makes a local store, and MLflow keeps it open.
            import_module("npr_spark.storage.registry").Registry(self._config)
        return getattr(module, spec.name)
