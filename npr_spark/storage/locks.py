"""Keeping a second process out of a local warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from npr_spark.config.section import is_url
from npr_spark.environment import is_volume
from npr_spark.errors import BusyError


def can_lock(folder: str) -> bool:
    """Return whether a folder has locks. An object store has none."""
    return not (is_url(folder) or is_volume(folder))


@contextmanager
def only_writer(folder: str, name: str) -> Iterator[None]:
    """Hold a lock, or raise `BusyError`. The system frees it however its holder ends."""
    if not can_lock(folder):
        yield
        return
    Path(folder).mkdir(parents=True, exist_ok=True)
    lock = FileLock(Path(folder, f"_{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"another npr-spark is writing to {folder}") from None
    try:
        yield
    finally:
        lock.release()
