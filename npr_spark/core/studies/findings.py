"""Results, in the form that both the terminal and the pages show."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

LONGEST_CELL = 200


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval, which is unbounded where there are too few users to tell."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        margin = f" ±{(self.high - self.low) / 2:.4f}"
        return f"{self.value:.4f}" + margin * math.isfinite(self.low)


@dataclass(frozen=True)
class Gain(Estimate):
    """A ratio, less one."""

    def __str__(self) -> str:
        bounds = f" ({self.low:+.1%} to {self.high:+.1%})"
        return f"{self.value:+.1%}" + bounds * math.isfinite(self.low)


@dataclass(frozen=True)
class Finding:
    """A table. A cell of None is blank."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def cell_text(value: object) -> str:
    """On one line, without the control characters that a terminal would act on."""
    if isinstance(value, float):
        return f"{value:.4f}"
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"
