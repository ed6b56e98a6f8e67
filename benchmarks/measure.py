"""What the benchmarks share: their result rows, the clock and the device."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import torch

Rows = Iterator[dict[str, object]]
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """A call's result and its seconds, with whatever it left queued on a GPU."""
    finish = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    finish()
    started = time.perf_counter()
    result = work()
    finish()
    return result, time.perf_counter() - started


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def new_folder(output: Path, name: str) -> Path:
    """A benchmark starts from nothing. `work` holds only what earlier benchmarks left."""
    folder = output.resolve() / "work" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder
