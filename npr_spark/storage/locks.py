"""Keeping a second process out of a local warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from npr_spark.config.section import is_url
from npr_spark.errors import BusyError


@contextmanager
def only_writer(warehouse: str, name: str) -> Iterator[None]:
    """The system frees the lock however its holder ends. An object store has no such lock."""
    if is_url(warehouse):
        yield
        return
    Path(warehouse).mkdir(parents=True, exist_ok=True)
    lock = FileLock(Path(warehouse, f"_{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BusyError(f"another npr-spark is writing to {warehouse}") from None
    try:
        yield
    finally:
        lock.release()
