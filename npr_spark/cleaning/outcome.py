"""One run of `clean`: its terms, and what it deleted, left and failed to delete."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from npr_spark.cleaning.erasure import Erasure
from npr_spark.credentials import redacted
from npr_spark.results import ResultTable
from npr_spark.steps import Steps
from npr_spark.workspace import Workspace

LONGEST_RUN = timedelta(days=1)  # where there are no locks to tell a live run from a killed one


@dataclass(kw_only=True)
class Cleaning(Steps):
    """The terms of one `clean`, and its results so far."""

    workspace: Workspace
    dry_run: bool
    nothing_runs: bool
    """Whether locks show that no training or study is under way."""
    erasure: Erasure | None = None
    deleted: list[list[str]] = field(default_factory=list)
    holding: list[list[str]] = field(default_factory=list)

    @property
    def retention(self) -> timedelta:
        return self.workspace.config.clean.retention()

    @property
    def work_retention(self) -> timedelta:
        """The retention of what a study or a training may still be using."""
        return self.retention if self.nothing_runs else max(self.retention, LONGEST_RUN)

    @property
    def failed(self) -> list[list[str]]:
        """Each step that failed, with why. A later run tries it again."""
        return [
            [name, redacted(str(fault).partition("\n")[0] or repr(fault))]
            for name, fault in self.faults.items()
        ]

    def hold(self, where: str, what: str, until: datetime | str) -> None:
        """Note something that still holds a deleted user."""
        if isinstance(until, datetime):
            until = f"a clean after {until + timedelta(minutes=1):%Y-%m-%d %H:%M} UTC"  # rounded up
        self.holding.append([where, what, until])

    def tables(self) -> list[ResultTable]:
        """Return what went, what still holds a deleted user, and what failed."""
        tables = [
            ResultTable(
                "Would delete" if self.dry_run else "Deleted", ["from", "what"], self.deleted
            ),
            ResultTable("Still holding deleted users", ["where", "what", "until"], self.holding),
            ResultTable("Could not delete", ["from", "why"], self.failed),
        ]
        return [table for table in tables if table.rows]
