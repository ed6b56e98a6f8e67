"""What a job works with."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import SparkSession

from npr_spark.config import Config
from npr_spark.config.sources import Sources
from npr_spark.storage.warehouse import Warehouse

if TYPE_CHECKING:
    from npr_spark.storage.registry import Registry


class Workspace:
    """A config and a Spark session with Delta, which is neither reconfigured nor stopped."""

    def __init__(self, spark: SparkSession, config: Config, own_writes: bool = False) -> None:
        self.spark, self.config = spark, config
        self.warehouse = Warehouse(spark, config.warehouse, own_writes)
        self.image_cache = self.warehouse  # a study shares it, since extraction takes hours
        self.in_production = True

    @cached_property
    def registry(self) -> "Registry":
        # MLflow takes seconds to import, and the first three jobs do not need it.
        from npr_spark.storage.registry import Registry

        return Registry(self.config)

    def configured(self, **sections: Any) -> "Workspace":
        """With whole sections of the config replaced."""
        other = copy.copy(self)
        other.config = self.config.model_copy(update=sections)
        return other

    def aside(self, name: str, **sections: Any) -> "Workspace":
        """For a study of the likes: the same registry, and tables in a folder of their own."""
        sources = Sources.model_validate(self.config.sources.given(["likes", "items", "users"]))
        other = self.configured(
            warehouse=f"{self.config.warehouse}/_{name}", sources=sources, **sections
        )
        other.warehouse = Warehouse(self.spark, other.config.warehouse, self.warehouse.own_writes)
        other.registry, other.in_production = self.registry, False
        return other
