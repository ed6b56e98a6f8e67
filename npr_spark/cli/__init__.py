"""The command line. Spark and the jobs are imported only once the config has passed."""

from npr_spark.cli.commands import main

__all__ = ["main"]
