"""Erasing deleted users from stored models and exports, and finding what still holds them."""

import re
import tempfile
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame

from npr_spark.filters.rules import distinct_ids, key_of_ids
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.publishing import stored_reports
from npr_spark.storage import files, scrubbing
from npr_spark.storage.delta import Table
from npr_spark.storage.metadata import Commit
from npr_spark.storage.mlflow_runs import MODEL_DATA, Run
from npr_spark.tables import TABLE_NAME
from npr_spark.transforms.list_filters import matching

ERASED_TAG = "npr_spark_without"
EXPORT_FOLDER = rf"{TABLE_NAME}-\d{{8}}T\d{{12}}"
EXPORTED_FILE = rf"/{EXPORT_FOLDER}/part-[^/]*\.(parquet|json)"


@dataclass(frozen=True)
class Erasure:
    """The users to erase. There is at least one."""

    users: DataFrame

    @cached_property
    def ids(self) -> pa.Array:
        return distinct_ids(self.users)

    @cached_property
    def key(self) -> str:
        return key_of_ids(self.ids)

    @cached_property
    def id_set(self) -> frozenset[str]:
        return frozenset(self.ids.to_pylist())

    def from_run(self, run: Run, dry_run: bool) -> int:
        """Rewrite a run's files that hold the users. Returns how many do."""
        if run.tag(ERASED_TAG) == self.key:
            return 0
        count = 0
        for folder in (MODEL_DATA, f"{MODEL_DATA}/users", HELD_OUT, f"{HELD_OUT}/users"):
            for path in (x for x in run.artifacts(folder) if x.endswith(".parquet")):
                with run.files("").local(path) as file, pa.OSFile(str(file)) as source:
                    scrubbed = scrubbing.parquet_without(source, self.ids)
                count += scrubbed is not None
                if scrubbed and not dry_run:
                    with tempfile.TemporaryDirectory() as scratch:
                        (copy := Path(scratch, Path(path).name)).write_bytes(scrubbed)
                        run.replace_artifact(path, copy)
        shows_them = stored_reports.showing_users(self.id_set)
        return count + stored_reports.withdraw_from_run(run, shows_them, dry_run)

    def from_exports(self, root: str, dry_run: bool) -> list[str]:
        """Rewrite the exported files that hold the users. Returns the exports that do."""
        if (found := files.listing(root)) is None:
            raise OSError(f"{root} cannot be listed")
        exports = set()
        for path in (path for path, *_ in found if re.fullmatch(EXPORTED_FILE, path)):
            filesystem, inside = files.located(root + path)
            with filesystem.open_input_file(inside) as source:
                if path.endswith(".json"):
                    scrubbed = scrubbing.json_lines_without(source, self.id_set)
                else:
                    scrubbed = scrubbing.parquet_without(source, self.ids)
            if scrubbed is None:
                continue
            folder, _, name = path.rpartition("/")
            exports.add(folder.lstrip("/"))
            if not dry_run:
                if files.fingerprint(checksum := f"{root}{folder}/.{name}.crc"):
                    files.delete(checksum)  # Hadoop would refuse the new file by it
                files.write(root + path, scrubbed)
        return sorted(exports)

    def is_in(self, table: Table) -> bool:
        """Return whether a table's present rows hold any of the users."""
        if table.metadata.deleted_users == self.key and not table.state.edited:
            return False
        if table.name == "rejected":  # its ids are inside text
            return not table.rows.isEmpty()
        found = (matching(table.rows, self.users, {x: "user_id"}) for x in _id_columns(table))
        return not all(rows.isEmpty() for rows in found)

    def last_replaced(self, table: Table, commits: list[Commit]) -> datetime | None:
        """Return when the last version that may hold any of the users was replaced."""
        if not (table.name == "rejected" or _id_columns(table)):
            return None
        changes = [commit for commit in commits if commit.changes_rows]
        for later, earlier in pairwise(changes):
            if not earlier.metadata or earlier.metadata.deleted_users != self.key:
                return later.time
        # Versions that the log has forgotten may still have files.
        return changes[-1].time if changes and changes[-1].version else None


def _id_columns(table: Table) -> list[str]:
    return [name for name in scrubbing.ID_COLUMNS if name in table.columns]
