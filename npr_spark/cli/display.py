"""What the terminal shows. Users' text is printed as it is, never as markup."""

import logging
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from npr_spark.credentials import redacted
from npr_spark.results import ResultTable, cell_text

console = Console(markup=False, emoji=False, highlight=False)
progress = Console(stderr=True, markup=False, emoji=False, highlight=False)


def show_progress() -> None:
    """Send the package's log to the terminal, with secrets hidden."""
    _redact_all_logs()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("  %(message)s"))
    logger = logging.getLogger("npr_spark")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@cache
def _redact_all_logs() -> None:
    """Hide secrets in every logger's records. MLflow names the URLs that it fails to reach."""
    make = logging.getLogRecordFactory()

    def redacting(*arguments: Any, **named: Any) -> logging.LogRecord:
        record = make(*arguments, **named)
        record.msg, record.args = redacted(record.getMessage()), ()
        return record

    logging.setLogRecordFactory(redacting)


def heading(text: str) -> None:
    """Print the name of a job or a step."""
    progress.print(text, style="bold")


def verdict(word: str, subject: str, text: str) -> None:
    """Print one line of `check`."""
    console.print(
        f"{word:<6}{subject:<11}{text}", style="" if word == "ok" else "red", soft_wrap=True
    )


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows as a table."""
    shown = Table(
        *(Column(name, overflow="fold") for name in columns),
        title=title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
    )
    for row in rows:
        shown.add_row(*map(cell_text, row))
    console.print(shown)


def result(returned: Any) -> None:
    """Print the tables among what a job has returned."""
    tables = getattr(returned, "tables", returned)
    for each in tables if isinstance(tables, list) else []:
        if isinstance(each, ResultTable):
            table(cell_text(each.title), each.columns, each.rows)
