"""What a job works with."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession

from npr_spark.config import Config
from npr_spark.config.sources import FOR_IMAGES
from npr_spark.errors import DataError
from npr_spark.filters.inputs import FilterInputs
from npr_spark.filters.resolving import resolve_rules
from npr_spark.filters.rules import IMAGES, Catalog, Rules
from npr_spark.storage.warehouse import Warehouse
from npr_spark.tables import PRODUCT_LISTS, WITHHELD_PRODUCTS

if TYPE_CHECKING:
    from npr_spark.storage.registry import Registry


class Workspace:
    """A config and a Spark session with Delta, which is neither reconfigured nor stopped."""

    def __init__(
        self,
        spark: SparkSession,
        config: Config,
        *,
        frames: Mapping[str, DataFrame] | None = None,
        pinned: bool = False,
        own_session: bool = False,
    ) -> None:
        """A source whose `table` is among the `frames` is that DataFrame."""
        self.spark, self.config, self.frames = spark, config, frames or {}
        self.warehouse = Warehouse.of(spark, config, pinned or own_session, own_session)
        self.image_cache = self.warehouse  # a study shares it, since extraction takes hours
        self.in_production = True

    @cached_property
    def registry(self) -> "Registry":
        # MLflow takes seconds to import, and the first three jobs do not need it.
        from npr_spark.storage.registry import Registry

        return Registry(self.config, self._recorded_versions)

    def model_name(self, catalog: Catalog) -> str:
        """Return the registered name of the model that ranks a catalog."""
        return self.registry.image_model if catalog == IMAGES else self.registry.product_model

    def rules(self, catalog: Catalog) -> Rules:
        """Return what may be listed of a catalog, from the filters as they are now."""
        rules = resolve_rules(self.warehouse, self.config, self.frames, catalog)
        if catalog == IMAGES or not (withheld := self.warehouse.find(WITHHELD_PRODUCTS)):
            return rules
        allowed = self.config.filters.products.allowed_categories
        if lost := sorted(set(withheld.notes["allowed_categories"]).difference(allowed)):
            fault = DataError(
                f"{lost[0]} has left filters.products.allowed_categories. Run products."
            )
            rules = replace(rules, faults=(*rules.faults, fault))
        return rules.withholding(withheld.rows)

    def deleted_users(self) -> DataFrame | None:
        """Return `user_id`, as text, or raise if `filters.deleted_users` cannot be read whole."""
        inputs = FilterInputs(self.spark, self.config, self.frames)
        users = inputs.deleted_users()
        if inputs.faults:
            raise inputs.faults[0]
        return users

    def configured(self, **sections: Any) -> "Workspace":
        """With whole sections of the config replaced."""
        other = copy.copy(self)
        other.config = self.config.model_copy(update=sections)
        return other

    def namespace(self, name: str, **sections: Any) -> "Workspace":
        """For a study of the likes: the same registry, and tables and files of its own."""
        other = self.configured(sources=self.config.sources.only(FOR_IMAGES), **sections)
        other.warehouse = self.warehouse.namespace(name)
        other.registry, other.in_production = self.registry, False
        return other

    def _recorded_versions(self, setting: str) -> set[int]:
        """Return the versions of a model that the tables say this warehouse made."""
        if setting == "product_model":
            commits = self.warehouse.commits(PRODUCT_LISTS)
            return {commit.notes["model_version"] for commit in commits if commit.notes}
        runs = self.warehouse.find("runs")
        trainings = runs.rows.where("job = 'train'").collect() if runs else []
        return {int(row.figures["version"]) for row in trainings if "version" in row.figures}
