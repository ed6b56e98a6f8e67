"""Results, in the form that both the terminal and the pages show."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

LONGEST_CELL = 200
NO_INTERVAL = "(too few to tell)"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which is unbounded where there are too few hits to tell."""

    value: float
    low: float
    high: float

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __str__(self) -> str:
        margin = f"±{(self.high - self.low) / 2:.4f}" if self.is_bounded else NO_INTERVAL
        return f"{self.value:.4f} {margin}"


@dataclass(frozen=True)
class Gain(Estimate):
    """A relative gain: 0.1 is 10% more."""

    def __str__(self) -> str:
        bounds = f"({self.low:+.1%} to {self.high:+.1%})" if self.is_bounded else NO_INTERVAL
        return f"{self.value:+.1%} {bounds}"


@dataclass(frozen=True)
class ResultTable:
    """A small table of results. A cell of None is blank."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, title: str, records: Sequence[Mapping[str, object]]) -> Self:
        """Return a table of one or more records that have the same keys."""
        return cls(title, list(records[0]), [list(record.values()) for record in records])

    def to_columns(self) -> dict[str, list[object]]:
        """Return the cells by column, for a DataFrame. An estimate adds `_low` and `_high`."""
        columns = {}
        for title, cells in zip(self.columns, zip(*self.rows, strict=True), strict=True):
            name = re.sub(r"\W", "_", title.lower().replace("@", "_at_"))
            if any(isinstance(cell, Estimate) for cell in cells):
                for suffix, part in {"": "value", "_low": "low", "_high": "high"}.items():
                    columns[name + suffix] = [cell and getattr(cell, part) for cell in cells]
            else:
                columns[name] = list(cells)
        return columns


@dataclass(frozen=True)
class ResultChart:
    """Lines of estimates to draw. Each line is a name, and its points as (x, estimate)."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, Estimate]]]


def cell_text(value: object) -> str:
    """Return a cell as one line of text, without control characters for a terminal to act on."""
    if isinstance(value, float):
        return f"{value:.4f}"
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
