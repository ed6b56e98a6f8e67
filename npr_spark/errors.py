"""Faults that the user can mend. The command line prints them as one line."""

from collections.abc import Sequence
from typing import Any


class NprSparkError(Exception):
    """A fault whose message names its cause."""

    exit_code = 1


class ConfigError(NprSparkError):
    """A setting is unknown, invalid, or names something that is not there."""

    exit_code = 2


class DataError(NprSparkError):
    """A source, table or model cannot be used as it is."""

    exit_code = 3


class ForeignTableError(DataError):
    """The warehouse holds a table or a folder that npr-spark did not write."""


class RefusedModelError(NprSparkError):
    """A new model did not pass the gates."""

    exit_code = 4


class BusyError(NprSparkError):
    """Another process is writing to the warehouse."""

    exit_code = 5


class DivergedError(RefusedModelError):
    """Training made a loss that is not finite."""


class SetupError(NprSparkError):
    """The machine lacks something that a job needs."""


class UnfinishedError(NprSparkError):
    """A job did only part of its work. The result `tables` say which."""

    def __init__(self, message: str, tables: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.tables = tables
