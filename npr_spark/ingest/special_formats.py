"""Formats that Spark has no reader for: image folders, published taxonomies and YFCC100M."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import pyarrow as pa
from pyarrow import fs
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import IMAGE_SUFFIXES, Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.ingest.parsing import ERROR
from npr_spark.products.taxonomy_files import parse_odp, parse_taxonomy_text
from npr_spark.storage.files import located

IMAGE_COLUMNS = ("item_id", "photo_id", "name", "folder", "path", "image")
# Thomee et al. 2016. The longer layout adds a line number and a hash.
YFCC_23 = [
    *("photo_id", "user_id", "nickname", "taken", "uploaded", "device", "title", "description"),
    *("tags", "machine_tags", "longitude", "latitude", "accuracy", "page_url", "download_url"),
    *("licence", "licence_url", "server", "farm", "secret", "original_secret", "extension"),
    "video",
]
YFCC_COLUMNS = {23: YFCC_23, 25: ["line", "photo_id", "hash", *YFCC_23[1:]]}
ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " ", "&amp;": "&"}


def read_image_folder(source: Source) -> pa.Table:
    """Return a row for each image file. Spark's own listing would skip `_DSC0001.jpg`.

    The id is the file's name less its suffix. `folder` and `path` start below the source.
    """
    roots = [str(path) for path in source.local_files() or []] or [str(source.path)]
    rows = [
        (file.stem, file.stem, file.name, str(file.parent), str(file), location)
        for root in roots
        for file, location in _files(root)
        if file.suffix.lower() in IMAGE_SUFFIXES and not any(p[0] == "." for p in file.parts)
    ]
    columns = {name: [row[n] for row in rows] for n, name in enumerate(IMAGE_COLUMNS)}
    return pa.table(columns, pa.schema(dict.fromkeys(IMAGE_COLUMNS, pa.string())))


def _files(root: str) -> Iterator[tuple[PurePosixPath, str]]:
    filesystem, path = located(root)
    if filesystem.get_file_info(path).is_file:
        yield PurePosixPath(PurePosixPath(path).name), root
        return
    for info in filesystem.get_file_info(fs.FileSelector(path, recursive=True)):
        if info.is_file:
            inside = PurePosixPath(info.path).relative_to(path)
            yield inside, f"{root}/{inside}"


def read_published_taxonomy(source: Taxonomy) -> pa.Table:
    """Return `path` and `description` from a text taxonomy or an ODP dump, gzipped or not."""
    filesystem, path = located(str(source.path))
    with filesystem.open_input_stream(path) as stream:
        is_odp = source.known_format() == "odp"
        tree = parse_odp(stream, source.subtree) if is_odp else parse_taxonomy_text(stream.read())
    return pa.table({"path": tree.paths, "description": tree.descriptions})


def yfcc_photos(raw: DataFrame, source: Source) -> DataFrame:
    """Return YFCC100M's rows decoded, less the videos, with the columns of items and photos."""
    if not (names := YFCC_COLUMNS.get(len(raw.columns) - 1)):
        raise DataError(f"{source} has {len(raw.columns) - 1} columns. YFCC100M has 23 or 25.")
    rows = raw.toDF(*names, ERROR).where(~F.col("video").eqNullSafe("1"))
    unplaced = F.lit(True)
    for name in ("latitude", "longitude"):
        unplaced &= F.col(name).try_cast("double").eqNullSafe(-1)
    html = F.regexp_replace(_decoded(F.col("description")), "<[^<>]*>", " ")
    for entity, character in ENTITIES.items():
        html = F.replace(html, F.lit(entity), F.lit(character))
    return rows.withColumns(
        {name: _decoded(F.col(name)) for name in ("nickname", "device", "title")}
        # A tag may hold an encoded comma, so they are split first.
        | {name: F.transform(F.split(name, ","), _decoded) for name in ("tags", "machine_tags")}
        | {name: F.when(~unplaced, F.col(name)) for name in ("latitude", "longitude")}
        | {"description": F.trim(F.regexp_replace(html, r"\s+", " "))}
        | {"item_id": F.col("photo_id"), "owner_id": F.col("user_id")}
        | dict.fromkeys(("created_at", "timestamp"), F.col("uploaded"))
    )


def _decoded(text: Column) -> Column:
    return F.coalesce(F.try_url_decode(text), text)
