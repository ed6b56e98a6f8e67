"""Faults that the user can mend. The command line prints them as one line."""


class NprSparkError(Exception):
    """A fault whose message names its cause."""

    exit_code = 1


class ConfigError(NprSparkError):
    """A setting is unknown, invalid, or names something that is not there."""

    exit_code = 2


class DataError(NprSparkError):
    """A source, table or model cannot be used as it is."""

    exit_code = 3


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
