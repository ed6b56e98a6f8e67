"""ResultTable a CSV file's separator and header among its first lines."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from npr_spark.ingest.selection import plain

SEPARATORS = (",", ";", "\t", "|")


@dataclass(frozen=True)
class Header:
    separator: str
    cells: Sequence[str]
    on_top: bool
    padded: bool = False
    """The rows below it end in a separator, and it does not. `cells` then ends in an empty one."""

    def names(self) -> list[str]:
        """Distinct, whatever their case. Repeats still match one name, and so are ambiguous."""
        counts, seen, names = Counter(map(str.casefold, self.cells)), Counter[str](), []
        for place, cell in enumerate(self.cells):
            seen[folded := cell.casefold()] += 1
            names.append(cell + "_" * seen[folded] * (counts[folded] > 1) if cell else f"_c{place}")
        return names


def find_header(
    lines: Sequence[str], separators: Sequence[str], required: Collection[str], quote: str = '"'
) -> Header:
    """The first row that has all the required names, or else the first row.

    Of the separators, the one that gives that row the most cells is taken, or else the first.
    """
    wanted, found = set(map(plain, required)), []
    for separator in separators:
        rows = _rows(lines, separator, quote)
        place = next((n for n, row in enumerate(rows) if wanted <= set(map(plain, row))), None)
        cells = rows[place or 0]
        below = rows[(place or 0) + 1 :]
        padded = len(below) > 1 and all(row[len(cells) :] == [""] for row in below)
        header = Header(separator, [*cells, *[""] * padded], not place, padded)
        found.append(((place is not None, len(cells)), header))
    return max(found, key=lambda each: each[0])[1]


def possible_separators(
    lines: Sequence[str], separators: Sequence[str], width: int, quote: str
) -> list[str]:
    """With no header: those that give its first row this many cells (0 for several)."""
    widths = {separator: len(_rows(lines, separator, quote)[0]) for separator in separators}
    return [separator for separator, n in widths.items() if n > 1 and width in (0, n)]


def _rows(lines: Sequence[str], separator: str, quote: str) -> list[list[str]]:
    rows = [line.split(separator) for line in lines]
    if len(separator) == 1 and quote:
        dialect = {"delimiter": separator, "quotechar": quote, "skipinitialspace": separator != " "}
        with suppress(csv.Error):  # such as a field too long for it, which Spark may still read
            rows = list(csv.reader((f"{line}\n" for line in lines), **dialect))  # type: ignore[arg-type]
    return [[cell.strip(" \t\r\n") for cell in row] or [""] for row in rows]
