"""A local file's column names and first values, without Spark."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from npr_spark.config.sources import Source
from npr_spark.ingest.csv_headers import SEPARATORS, find_header
from npr_spark.ingest.text_files import HEAD_LINES

HEAD_BYTES = 200_000
SAMPLED_BYTES, SAMPLED_ROWS = 20_000_000, 1_000_000


def possible_headers(path: Path) -> list[list[str]]:
    """Of a file, or of a folder of files. A CSV file has several, since titles may come first."""
    kind = Source(path=str(path)).known_format()
    try:
        if kind in ("parquet", "delta"):
            return [_dataset(path).schema.names]
        text = _start(path, HEAD_BYTES)
        if kind == "json":
            return [list(next(_json_objects(text)))]
    except (OSError, ValueError, StopIteration):
        return []
    lines = list(filter(str.strip, text.splitlines()))[:HEAD_LINES]
    return [list(filter(None, find_header([line], SEPARATORS, ()).cells)) for line in lines]


def first_values(path: Path, column: str) -> list[str]:
    """Return a column's distinct values in the first rows, as text. An empty value is `""`."""
    kind, values = Source(path=str(path)).known_format(), list[object]()
    with suppress(OSError, ValueError, csv.Error):  # what was read until then is still a sample
        if kind in ("parquet", "delta"):
            values += _dataset(path).head(SAMPLED_ROWS, columns=[column])[column].to_pylist()
        elif kind == "json":
            for row in _json_objects(_start(path, SAMPLED_BYTES)):
                values.append(row.get(column))
        else:
            lines = list(filter(str.strip, _start(path, SAMPLED_BYTES).splitlines()))
            header = find_header(lines[:HEAD_LINES], SEPARATORS, [column])
            place = header.cells.index(column)
            for cells in csv.reader(lines, delimiter=header.separator, skipinitialspace=True):
                if len(cells) == len(header.cells) and cells[place].strip() != column:
                    values.append(cells[place])
    single = (value for value in values if not isinstance(value, list | dict))
    return sorted({"" if value is None else str(value).strip() for value in single})


def _dataset(path: Path) -> ds.Dataset:
    return ds.dataset(path, partitioning="hive", exclude_invalid_files=True)


def _start(path: Path, size: int) -> str:
    """Return the text of the first `size` bytes of a file, or of a folder's first file."""
    files = [path] if path.is_file() else filter(Path.is_file, sorted(path.rglob("[!._]*")))
    with pa.input_stream(next(iter(files))) as stream:
        content = stream.read(size)
    if len(content) == size:  # its last line is cut short
        content = content.rpartition(b"\n")[0] or content
    return content.decode("utf-8-sig", "replace")


def _json_objects(text: str) -> Iterator[dict[str, object]]:
    """Yield the objects of JSON Lines, or of a JSON array."""
    decoder, end = json.JSONDecoder(), 0
    while (start := text.find("{", end)) >= 0:
        row, end = decoder.raw_decode(text, start)
        yield row
