"""What the terminal shows. Users' text is printed as it is, never as markup."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

console = Console(markup=False, emoji=False, highlight=False)
progress = Console(stderr=True, markup=False, emoji=False, highlight=False)


def show_progress() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("  %(message)s"))
    logger = logging.getLogger("npr_spark")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def heading(text: str) -> None:
    progress.print(text, style="bold")


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    shown = Table(
        *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1)
    )
    for row in rows:
        shown.add_row(*(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row))
    console.print(shown)


def metrics(by_ranker: Mapping[tuple[str, int], Mapping[str, float]]) -> None:
    if by_ranker:
        names = next(iter(by_ranker.values()))
        rows = ([*key, *values.values()] for key, values in by_ranker.items())
        table("On held-out likes", ["ranker", "k", *names], rows)
