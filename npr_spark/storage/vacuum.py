"""Deleting a table's replaced files."""

import time
from datetime import timedelta

from npr_spark.storage.warehouse import Warehouse


def vacuum(warehouse: Warehouse, name: str, keep: timedelta, dry_run: bool) -> tuple[int, bool]:
    """Delete the files that no version of the last `keep` needs.

    Returns their number, and whether replaced files may remain. A dry run changes no property, so
    with a new `keep` it counts all replaced files that are old enough.
    """
    command = f"VACUUM {warehouse.home.sql_name(name)}"
    if not dry_run:
        warehouse.keep_files(name, keep)
    if (before := _replaced_files(warehouse, name)) is None:
        if (count := warehouse.spark.sql(f"{command} DRY RUN").count()) and not dry_run:
            warehouse.sql(name, command)
        return count, True
    cutoff = (time.time() - keep.total_seconds()) * 1e9
    count = sum(written < cutoff for written in before)  # with none, it spares seconds
    if count and not dry_run:
        warehouse.sql(name, command)
        count = len(before) - len(_replaced_files(warehouse, name) or [])
    elif count and warehouse.keeps_files_for(name, keep):
        count = warehouse.spark.sql(f"{command} DRY RUN").count()
    return count, count < len(before)


def _replaced_files(warehouse: Warehouse, name: str) -> list[int] | None:
    return warehouse.home.replaced_files(name, warehouse.read(name).rows)
