"""Opening a path or a URL without Spark, on the driver or on an executor."""

import re
from urllib.parse import quote

from pyarrow import fs

from npr_spark.config.section import is_url


def located(location: str) -> tuple[fs.FileSystem, str]:
    """The location is spelled as Spark spells it: `s3a:`, and no percent-encoding."""
    scheme, _, rest = location.partition(":") if is_url(location) else ("file", ":", location)
    if scheme == "file":
        return fs.LocalFileSystem(), re.sub("^/+", "/", rest)
    return fs.FileSystem.from_uri(f"{'s3' if scheme == 's3a' else scheme}:{quote(rest, '/:@=')}")


def fingerprint(location: str) -> tuple[int, int] | None:
    """A file's size and time of last change. None when there is no such file to be reached."""
    try:
        filesystem, path = located(location)
        info = filesystem.get_file_info(path)
    except (OSError, ValueError):
        return None
    return (info.size, info.mtime_ns) if info.is_file else None


def write(location: str, data: bytes) -> None:
    filesystem, path = located(location)
    filesystem.create_dir(path.rpartition("/")[0])
    with filesystem.open_output_stream(path, compression=None) as file:
        file.write(data)


def content(location: str) -> bytes | None:
    try:
        filesystem, path = located(location)
        with filesystem.open_input_file(path) as file:
            return file.read()
    except (OSError, ValueError):
        return None
