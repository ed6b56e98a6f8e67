"""The configuration: its schema, and how a file and overrides become one."""

from npr_spark.config.loading import load_config
from npr_spark.config.schema import Config

__all__ = ["Config", "load_config"]
