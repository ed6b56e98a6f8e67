"""Finding a file's column names and first values, without Spark."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from npr_spark.config.sources import Source

SEPARATORS = (",", ";", "\t", "|")
HEAD_LINES, HEAD_BYTES = 30, 200_000
SAMPLED_BYTES, SAMPLED_ROWS = 20_000_000, 1_000_000


def normalized(name: str) -> str:
    """Return the form in which names are compared: `User ID` and `user_id` are both `userid`."""
    return re.sub(r"[\s_-]", "", name).casefold()


def printable_names(columns: Sequence[str]) -> list[str]:
    """Return column names to print: none if they look like a row of a file with no header."""
    is_data = any(re.search(r".@|^[-+\d.:/ ]+$", name) for name in columns)
    return [] if is_data else list(columns[:20])


@dataclass(frozen=True)
class Header:
    """A CSV file's header row."""

    separator: str
    cells: Sequence[str]
    on_top: bool
    padded: bool = False
    """The rows below it end in a separator, and it does not. `cells` then ends in an empty one."""

    def names(self) -> list[str]:
        """Return a distinct name for each cell. Repeats normalize alike, and stay ambiguous."""
        counts, seen = Counter(map(str.casefold, self.cells)), Counter[str]()
        names = []
        for place, cell in enumerate(self.cells):
            folded = cell.casefold()
            seen[folded] += 1
            suffix = "_" * seen[folded] if counts[folded] > 1 else ""
            names.append(cell + suffix if cell else f"_c{place}")
        return names


def find_header(
    lines: Sequence[str], separators: Sequence[str], required: Collection[str], quote: str = '"'
) -> Header:
    """Return the first row that has all the required names, or else the first row.

    Of the separators, the one that gives that row the most cells is taken, or else the first.
    """
    wanted, found = set(map(normalized, required)), []
    for separator in separators:
        rows = _rows(lines, separator, quote)
        place = next((n for n, row in enumerate(rows) if wanted <= set(map(normalized, row))), None)
        cells = rows[place or 0]
        below = rows[(place or 0) + 1 :]
        padded = len(below) > 1 and all(row[len(cells) :] == [""] for row in below)
        header = Header(separator, [*cells, ""] if padded else cells, not place, padded)
        found.append(((place is not None, len(cells)), header))
    return max(found, key=lambda each: each[0])[1]


def possible_separators(
    lines: Sequence[str], separators: Sequence[str], width: int, quote: str
) -> list[str]:
    """Return the separators that give the first row `width` cells, or several if it is 0."""
    widths = {separator: len(_rows(lines, separator, quote)[0]) for separator in separators}
    return [separator for separator, n in widths.items() if n > 1 and width in (0, n)]


def _rows(lines: Sequence[str], separator: str, quote: str) -> list[list[str]]:
    rows = [line.split(separator) for line in lines]
    if len(separator) == 1 and quote:
        dialect = {"delimiter": separator, "quotechar": quote, "skipinitialspace": separator != " "}
        with suppress(csv.Error):  # such as a field too long for it, which Spark may still read
            rows = list(csv.reader((f"{line}\n" for line in lines), **dialect))  # type: ignore[arg-type]
    return [[cell.strip(" \t\r\n") for cell in row] or [""] for row in rows]


def possible_headers(path: Path) -> list[list[str]]:
    """Return the column names of a file or folder. CSV has several rows that may be its header."""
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
