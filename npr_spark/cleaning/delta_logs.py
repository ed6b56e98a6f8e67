"""The user ids in a Delta log. Tables of format 3 kept each file's least and greatest there."""

import json
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from npr_spark.errors import SetupError
from npr_spark.storage import files
from npr_spark.storage.homes import Subfolders
from npr_spark.storage.warehouse import Warehouse

STATS_CHARACTERS = 32  # Delta keeps only the start of a text


def names_any(warehouse: Warehouse, name: str, user_ids: list[str]) -> bool | None:
    """Return whether a table's log holds any of these ids, or None if it cannot be read."""
    if not (folder := _log_folder(warehouse, name)) or not (found := files.children(folder)):
        return None
    starts = {user[:STATS_CHARACTERS] for user in user_ids}
    for file in found:
        for text in filter(None, _file_stats(f"{folder}/{file}")):
            stats = json.loads(text)
            bounds = (stats.get(side, {}).get("user_id") for side in ("minValues", "maxValues"))
            if any(x is not None and str(x)[:STATS_CHARACTERS] in starts for x in bounds):
                return True
    return False


def drop_history(warehouse: Warehouse, name: str) -> None:
    """Checkpoint a table and delete its earlier log files, as Delta itself would in a month."""
    warehouse.log(name).checkpoint()
    folder = str(_log_folder(warehouse, name))
    found = (
        re.match(r"\.?(\d{20})\.(checkpoint\.parquet$)?.*", x) for x in files.children(folder) or []
    )
    numbered = [match for match in found if match]
    if not (latest := max((match[1] for match in numbered if match[2]), default=None)):
        raise SetupError(f"Delta made no checkpoint of {name}")
    for match in numbered:  # the oldest first, so that what is left has no gap
        if match[1] < latest:
            files.delete(f"{folder}/{match[0]}")


def _log_folder(warehouse: Warehouse, name: str) -> str | None:
    home = warehouse.home
    return f"{home.root}/{name}/_delta_log" if isinstance(home, Subfolders) else None


def _file_stats(file: str) -> Iterator[str | None]:
    if file.endswith(".json"):
        for action in map(json.loads, (files.content(file) or b"").splitlines()):
            yield (action.get("add") or action.get("remove") or {}).get("stats")
    elif file.endswith(".parquet") and (content := files.content(file)):
        added = pq.ParquetFile(pa.BufferReader(content)).read(["add.stats"])["add"]
        yield from (each.get("stats") for each in added.to_pylist() if each)
