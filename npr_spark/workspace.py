"""What a job works with."""

import copy
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession

from npr_spark.config import Config
from npr_spark.errors import DataError
from npr_spark.filters.inputs import FilterInputs
from npr_spark.filters.resolving import resolve_rules
from npr_spark.filters.rules import IMAGES, Catalog, Rules
from npr_spark.job_specs import FOR_IMAGES
from npr_spark.storage.homes import Session
from npr_spark.storage.warehouse import Warehouse
from npr_spark.tables import PRODUCT_LISTS, WITHHELD_PRODUCTS

if TYPE_CHECKING:
    from npr_spark.storage.registry import Registry


class Workspace:
    """A config, its warehouse and registry, and a Spark session with Delta.

    The session is neither reconfigured nor stopped.

    Args:
        spark: The session, or a function that starts it. That is called on first use.
        config: The settings.
        frames: DataFrames by name. A source whose `table` is among them is that DataFrame.
        pinned: Whether a table stays at the version first seen, whatever others commit.
    """

    def __init__(
        self,
        spark: SparkSession | Session,
        config: Config,
        *,
        frames: Mapping[str, DataFrame] | None = None,
        pinned: bool = False,
    ) -> None:
        self.config, self.frames = config, frames or {}
        session = _once(spark) if callable(spark) else lambda: spark
        self.warehouse = Warehouse.of(session, config, pinned)
        self.image_cache = self.warehouse  # a study shares it, since extraction takes hours
        self.in_production = True

    @property
    def spark(self) -> SparkSession:
        return self.warehouse.spark

    @cached_property
    def registry(self) -> "Registry":
        """The warehouse's MLflow runs and registered models."""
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
        if lost := sorted(set(withheld.metadata.allowed_categories).difference(allowed)):
            fault = DataError(
                f"{lost[0]} has left filters.products.allowed_categories. Run products."
            )
            rules = replace(rules, faults=(*rules.faults, fault))
        return rules.withholding(withheld)

    def deleted_users(self) -> DataFrame | None:
        """Return `user_id`, as text, or raise if `filters.deleted_users` cannot be read whole."""
        inputs = FilterInputs(self.warehouse.session, self.config, self.frames)
        users = inputs.deleted_users()
        if inputs.faults:
            raise inputs.faults[0]
        return users

    def configured(self, **sections: Any) -> "Workspace":
        """Return a copy with whole sections of the config replaced."""
        other = copy.copy(self)
        other.config = self.config.model_copy(update=sections)
        return other

    def namespace(self, name: str, **sections: Any) -> "Workspace":
        """Return a workspace for a study: the same registry, and tables and files of its own."""
        other = self.configured(sources=self.config.sources.only(FOR_IMAGES), **sections)
        other.warehouse = self.warehouse.namespace(name)
        other.registry, other.in_production = self.registry, False
        return other

    def _recorded_versions(self, setting: str) -> set[int]:
        """Return the versions of a model that the tables say this warehouse made."""
        if setting == "product_model":
            commits = self.warehouse.log(PRODUCT_LISTS).commits()
            return {commit.metadata.model_version for commit in commits if commit.metadata}
        runs = self.warehouse.find("runs")
        trainings = runs.to_arrow(["figures"], {"job": ["train"]}).to_pylist() if runs else []
        figures = [dict(row["figures"]) for row in trainings]
        return {int(each["version"]) for each in figures if "version" in each}


def _once(start: Session) -> Session:
    """Return a function that tries to start the session once, whichever threads call it."""
    lock, outcome = threading.Lock(), Future[SparkSession]()

    def session() -> SparkSession:
        with lock:
            if not outcome.done():
                try:
                    outcome.set_result(start())
                except Exception as error:
                    outcome.set_exception(error)
        return outcome.result()

    return session
