"""Looking at a warehouse as files, with no Spark."""

import hashlib
import json
import os
import tarfile
from pathlib import Path

import pyarrow.parquet as pq


def released_site(folder):
    """Unpack the site that format 3 stored. Returns its config file."""
    with tarfile.open(Path(__file__).parent / "released" / "warehouse-3.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "config.yaml"


def files_in(folder):
    return [path for path in sorted(folder.rglob("*")) if path.is_file()]


def checksums(folder):
    found = (file for file in files_in(folder) if file.suffix not in (".pyc", ".lock"))
    return {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in found}


def holding(folder, text):
    """Return the files that hold a text, with Parquet decoded."""

    def content(file):
        if file.suffix == ".parquet":
            return repr(pq.ParquetFile(file).read().to_pylist()).encode() + file.read_bytes()
        return file.read_bytes()

    return [str(x.relative_to(folder)) for x in files_in(folder) if text.encode() in content(x)]


def age(folder, days):
    """Make every file, and every time in a Delta log's commits, so many days older."""
    for file in files_in(folder):
        changed = file.stat().st_mtime - days * 86_400
        if file.parent.name == "_delta_log" and file.suffix == ".crc":
            file.unlink()
            continue
        if file.parent.name == "_delta_log" and file.suffix == ".json":
            actions = [json.loads(line) for line in file.read_text().splitlines()]
            for values in (values for action in actions for values in action.values()):
                for key in {"timestamp", "deletionTimestamp", "modificationTime"} & values.keys():
                    values[key] -= days * 86_400_000
            file.write_text("".join(f"{json.dumps(action)}\n" for action in actions))
        os.utime(file, (changed, changed))
