"""A folder of image files as a table. Spark's own listing would skip `_DSC0001.jpg`."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import pyarrow as pa
from pyarrow import fs

from npr_spark.config.sources import IMAGE_SUFFIXES, Source
from npr_spark.storage.files import located

COLUMNS = ("item_id", "photo_id", "name", "folder", "path", "image")


def image_rows(source: Source) -> pa.Table:
    """The id is the file's name less its suffix. `folder` and `path` start below the source."""
    roots = [str(path) for path in source.local_files() or []] or [str(source.path)]
    rows = [
        (file.stem, file.stem, file.name, str(file.parent), str(file), location)
        for root in roots
        for file, location in _files(root)
        if file.suffix.lower() in IMAGE_SUFFIXES and not any(p[0] == "." for p in file.parts)
    ]
    columns = {name: [row[n] for row in rows] for n, name in enumerate(COLUMNS)}
    return pa.table(columns, pa.schema(dict.fromkeys(COLUMNS, pa.string())))


def _files(root: str) -> Iterator[tuple[PurePosixPath, str]]:
    filesystem, path = located(root)
    if filesystem.get_file_info(path).is_file:
        yield PurePosixPath(PurePosixPath(path).name), root
        return
    for info in filesystem.get_file_info(fs.FileSelector(path, recursive=True)):
        if info.is_file:
            yield (inside := PurePosixPath(info.path).relative_to(path)), f"{root}/{inside}"
