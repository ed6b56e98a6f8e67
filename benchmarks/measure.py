"""Timing `npr-spark` as users run it: a process of its own, from start to committed tables."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import yaml

SAMPLE_SECONDS = 0.5


def run(folder: Path, sources: Mapping[str, object], overrides: Sequence[str]) -> dict[str, float]:
    """Runs the minimal config. The memory is that of all processes, shared pages counted once."""
    folder.mkdir(parents=True, exist_ok=True)
    config = folder / "config.yaml"
    config.write_text(yaml.safe_dump({"warehouse": "warehouse", "sources": dict(sources)}))
    started, peak = time.perf_counter(), 0
    job = psutil.Popen([sys.executable, "-m", "npr_spark", "run", "--config", config, *overrides])
    while job.poll() is None:
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            processes = [job, *job.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            job.wait(SAMPLE_SECONDS)
    if job.returncode:
        sys.exit(job.returncode)
    return {"seconds": time.perf_counter() - started, "peak GB": peak / 1e9}


def lists(folder: Path, table: str) -> pd.DataFrame:
    """A table's rows. The warehouse is new, so its folder holds one version."""
    return pd.read_parquet(folder / "warehouse" / table)


def new_folder(parent: Path, name: str) -> Path:
    if (folder := parent / name).exists():
        sys.exit(f"{folder} exists, and a benchmark starts from nothing")
    return folder
