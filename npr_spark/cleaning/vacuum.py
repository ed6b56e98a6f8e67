"""Deleting a table's replaced files."""

import re
import time
from datetime import timedelta

from npr_spark.storage import files
from npr_spark.storage.homes import Subfolders
from npr_spark.storage.local_delta import SCRATCH
from npr_spark.storage.warehouse import Warehouse, retention_properties


def vacuum(warehouse: Warehouse, name: str, keep: timedelta, dry_run: bool) -> tuple[int, bool]:
    """Delete the files that no version of the last `keep` needs.

    Returns their number, and whether replaced files may remain. A dry run changes no property, so
    with a new `keep` it counts all replaced files that are old enough.
    """
    if not dry_run:
        warehouse.keep_files(name, keep)
    log = warehouse.log(name)
    if (replaced := _replaced_files(warehouse, name)) is None:
        return log.vacuum(dry_run), True
    cutoff = (time.time() - keep.total_seconds()) * 1e9
    count = sum(written < cutoff for written in replaced)  # with none, it spares Spark seconds
    if count and not dry_run:
        log.vacuum(dry_run)
        count = len(replaced) - len(_replaced_files(warehouse, name) or [])
    elif count and retention_properties(keep).items() <= log.properties().items():
        count = log.vacuum(dry_run)
    return count, count < len(replaced)


def _replaced_files(warehouse: Warehouse, name: str) -> list[int] | None:
    """Return when each data file outside the latest version was written, in nanoseconds.

    None if only Spark can list the table's files.
    """
    home = warehouse.home
    if not isinstance(home, Subfolders) or (found := files.listing(home.location(name))) is None:
        return None
    current = {f"/{path}" for path in warehouse.read(name).file_paths()}
    is_data = re.compile(rf"/{SCRATCH}/.*|(/[^/_.][^/]*)+").fullmatch
    return [written for path, _, written in found if path not in current and is_data(path)]
