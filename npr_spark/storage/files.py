"""Opening a path or a URL without Spark, on the driver or on an executor."""

import os
import re
import shutil
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

from pyarrow import fs

from npr_spark.config.section import is_url
from npr_spark.environment import is_volume


def located(location: str) -> tuple[fs.FileSystem, str]:
    """Return a location's filesystem and its path there.

    It is spelled as Spark spells it: `s3a:`, and no percent-encoding.
    """
    scheme, _, rest = location.partition(":") if is_url(location) else ("file", ":", location)
    if scheme == "file":
        return fs.LocalFileSystem(), re.sub("^/+", "/", rest)
    return fs.FileSystem.from_uri(f"{'s3' if scheme == 's3a' else scheme}:{quote(rest, '/:@=')}")


def spark_location(location: str) -> str:
    """Return a location as Spark has to be given it. On a cluster, a bare path is on HDFS."""
    return f"file:{location}" if location.startswith("/") and not is_volume(location) else location


def without_patterns(path: str) -> str:
    """Return a path in which Spark takes no brackets or stars for a pattern."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def fingerprint(location: str) -> tuple[int, int] | None:
    """Return a file's size and time of last change, or None if it cannot be reached."""
    try:
        filesystem, path = located(location)
        info = filesystem.get_file_info(path)
    except (OSError, ValueError):
        return None
    return (info.size, info.mtime_ns) if info.is_file else None


def listing(location: str) -> list[tuple[str, int, int]] | None:
    """Return the path, size and time of a file or of all in a folder, or None if unreachable."""
    try:
        filesystem, path = located(location)
        found = [filesystem.get_file_info(path)]
        if found[0].type == fs.FileType.Directory:
            found = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    except (OSError, ValueError):
        return None
    return sorted((x.path.removeprefix(path), x.size, x.mtime_ns) for x in found if x.is_file)


def is_absent(location: str) -> bool:
    """Return whether there is surely nothing there. What cannot be reached is not absent."""
    try:
        filesystem, path = located(location)
        return filesystem.get_file_info(path).type == fs.FileType.NotFound
    except (OSError, ValueError):
        return False


def children(folder: str) -> list[str] | None:
    """Return the names of what lies directly in a folder, or None if it cannot be reached."""
    try:
        filesystem, path = located(folder)
        found = filesystem.get_file_info(fs.FileSelector(path, allow_not_found=True))
    except (OSError, ValueError):
        return None
    return sorted(each.base_name for each in found)


def older_than(folder: str, age: timedelta) -> list[str]:
    """Return the files under a folder that have not changed for this long."""
    latest = (time.time() - age.total_seconds()) * 1e9
    return [folder + path for path, _, changed in listing(folder) or [] if changed < latest]


def write(location: str, data: bytes) -> None:
    """Write a file, so that a reader gets all of it or none."""
    filesystem, path = located(location)
    folder, _, name = path.rpartition("/")
    filesystem.create_dir(folder)
    # A volume is an object store, where a file appears once it is whole.
    partial = path if is_volume(location) else f"{folder}/.{name}.partial"
    with filesystem.open_output_stream(partial, None) as file:
        file.write(data)
    if partial != path:
        filesystem.move(partial, path)


def copy_whole(source: Path, target: Path) -> None:
    """Copy a local file so that the target is never seen half written."""
    partial = (
        target
        if is_volume(str(target))
        else target.with_name(f".{target.name}.{os.getpid()}.partial")
    )
    shutil.copyfile(source, partial)
    if partial != target:
        partial.replace(target)


def delete(location: str) -> None:
    """Delete a file."""
    filesystem, path = located(location)
    filesystem.delete_file(path)


def delete_folder(location: str) -> None:
    """Delete a folder with all in it, if there is one."""
    filesystem, path = located(location)
    with suppress(FileNotFoundError):
        filesystem.delete_dir(path)


def content(location: str) -> bytes | None:
    """Return a file's bytes, or None if it cannot be read."""
    try:
        filesystem, path = located(location)
        with filesystem.open_input_file(path) as file:
            return file.read()
    except (OSError, ValueError):
        return None


def cache_file(name: str) -> Path | None:
    """Return the place for a file that makes later starts quicker, or None if there can be none.

    It lies in the Python environment, and goes with it. It may be deleted at any time.
    """
    file = Path(sys.prefix, ".cache", "npr-spark", name)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return file if file.exists() or os.access(file.parent, os.W_OK) else None
