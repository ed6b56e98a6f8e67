"""What a job works with."""

import copy
import logging
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.sources import Sources
from npr_spark.storage.warehouse import Warehouse

if TYPE_CHECKING:
    from npr_spark.storage.registry import Registry

log = logging.getLogger(__name__)


class Workspace:
    """A config and a Spark session with Delta, which is neither reconfigured nor stopped."""

    def __init__(self, spark: SparkSession, config: Config, own_writes: bool = False) -> None:
        self.spark, self.config = spark, config
        self.warehouse = Warehouse(spark, config.warehouse, own_writes)
        self.image_cache = self.warehouse  # a study shares it, since extraction takes hours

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
        other.registry = self.registry
        return other

    def publish_lists(self, table: str, lists: DataFrame, model_version: int) -> None:
        stamps = {"model_version": F.lit(model_version), "generated_at": F.current_timestamp()}
        self.warehouse.write(table, lists.withColumns(stamps), {"model_version": model_version})
        log.info("wrote %s with model version %d", table, model_version)
