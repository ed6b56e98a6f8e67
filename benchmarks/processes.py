"""Timing commands as users run them: a process of its own, from its start to its end."""

import re
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from mlflow import MlflowClient

from benchmarks import servers
from npr_spark.config import load_config

SAMPLE_SECONDS = 1
NPR_SPARK = (sys.executable, "-m", "npr_spark")
JOBS = ("ingest", "features", "sample", "train", "recommend", "products", "evaluate", "report")
# TorchDistributor listens on every address, so it gets a network that has only loopback (Linux).
LOOPBACK_ONLY = ("unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    """Of the process and its descendants together, with shared pages counted once."""
    jobs: dict[str, dict[str, float]]

    def row(self) -> dict[str, object]:
        return {"seconds": self.seconds, "peak GB": self.peak_gb, **self.jobs}


def measured(command: Sequence[object], log: Path, exit_code: int = 0) -> Cost:
    """The command's output goes to `log`."""
    environment = servers.environment(GLOO_SOCKET_IFNAME="lo")
    peaks: dict[str, float] = {}
    with log.open("w") as output:
        started = time.perf_counter()
        process = subprocess.Popen(map(str, command), stdout=output, stderr=output, env=environment)
        while process.poll() is None:
            headings = (line.partition(" and ")[0] for line in log.read_text().split("\n"))
            job = ["start", *(name for name in headings if name in JOBS)][-1]
            with suppress(psutil.NoSuchProcess):
                peaks[job] = max(peaks.get(job, 0), _gigabytes(psutil.Process(process.pid)))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
    if process.returncode != exit_code:
        sys.exit(f"the command failed: see {log}")
    jobs = {
        job: {"seconds": float(took), "peak GB": round(peaks.get(job, 0), 1)}
        for job, took in re.findall(r"(\w+) took ([\d.]+) s", log.read_text())
    }
    return Cost(seconds, max(peaks.values()), jobs)


def seconds_of(command: Sequence[object], log: Path) -> float:
    """Return a command's time. Unlike `measured`, it takes no CPU time to watch the memory."""
    with log.open("w") as output:
        started = time.perf_counter()
        arguments = list(map(str, command))
        subprocess.run(
            arguments, stdout=output, stderr=output, env=servers.environment(), check=True
        )
        return time.perf_counter() - started


def _gigabytes(process: psutil.Process) -> float:
    return sum(p.memory_full_info().pss for p in (process, *process.children(recursive=True))) / 1e9


def minimal_config(folder: Path, sources: Mapping[str, str]) -> Path:
    config = folder / "config.yaml"
    config.write_text(yaml.safe_dump({"warehouse": "warehouse", "sources": dict(sources)}))
    return config


def run(config: Path, job: str = "run", *overrides: str, prefix: Sequence[str] = ()) -> Cost:
    command = [*prefix, *NPR_SPARK, job, "--config", config, *overrides]
    return measured(command, config.with_name(f"{job}.log"))


def lists_table(config: Path) -> Path:
    return Path(load_config(config).warehouse, "image_recommendations")


def champion_metrics(config: Path) -> dict[str, float]:
    settings = load_config(config)
    client = MlflowClient(settings.tracking_uri())
    version = client.get_model_version_by_alias(settings.mlflow.image_model, "champion")
    return client.get_run(version.run_id).data.metrics
