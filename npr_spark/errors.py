"""Faults that the user can mend. The command line prints them as one line."""


class NprSparkError(Exception):
    """A fault whose message names its cause."""


class ConfigError(NprSparkError):
    """A setting is unknown, invalid, or names something that is not there."""


class DataError(NprSparkError):
    """A source, table or model cannot be used as it is."""


class DivergedError(DataError):
    """Training made a loss that is not finite."""


class SetupError(NprSparkError):
    """The machine lacks something that a job needs."""
