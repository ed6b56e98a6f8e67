"""What a job works with."""

from functools import cached_property
from typing import TYPE_CHECKING

from pyspark.sql import SparkSession

from npr_spark.config import Config
from npr_spark.storage.warehouse import Warehouse

if TYPE_CHECKING:
    from npr_spark.storage.registry import Registry


class Workspace:
    """A config and a Spark session with Delta, which is neither reconfigured nor stopped."""

    def __init__(self, spark: SparkSession, config: Config) -> None:
        self.spark, self.config = spark, config
        self.warehouse = Warehouse(spark, config.warehouse)

    @cached_property
    def registry(self) -> "Registry":
        # MLflow and torch take seconds to import, and the first three jobs need neither.
        from npr_spark.storage.registry import Registry

        return Registry(self.config)
