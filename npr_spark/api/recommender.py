"""The jobs, with DataFrames in and out."""

import copy
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from npr_spark.api.inputs import Data, as_source, without_frames
from npr_spark.config import Config, load_config
from npr_spark.config.loading import config_of, updated
from npr_spark.config.nightly import Filters
from npr_spark.errors import ConfigError, DataError
from npr_spark.job_specs import FOR_IMAGES, FOR_PRODUCTS
from npr_spark.jobs import evaluate
from npr_spark.pipeline.runner import Runner
from npr_spark.results import ResultTable
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS, SIMILAR_ITEMS, SOME_USERS_LISTS
from npr_spark.workspace import Workspace


class Recommender:
    """Image and product lists, on a Spark session with Delta that it never stops or reconfigures.

    >>> recommender = Recommender(spark, "main.recommendations", train={"epochs": 10})
    >>> lists = recommender.fit(likes, items="main.site.photos").recommend(k=20)

    All that it learns is kept in the warehouse and in MLflow, so a new one with the same warehouse
    goes on from there. A DataFrame that it returns stays as it is when the table is replaced.
    """

    def __init__(self, spark: SparkSession, warehouse: str | Path, **settings: Any) -> None:
        """Take the sections of a config as `settings`. A DataFrame may stand for any source."""
        self.spark = spark
        self._frames: dict[str, DataFrame] = {}
        self._given: dict[str, Any] = {}  # the sources that came as arguments
        self._base = config_of(without_frames({"warehouse": warehouse, **settings}, self._frames))

    @property
    def config(self) -> Config:
        """The settings, with the sources that were given as arguments."""
        return updated(self._base, {"sources": self._given})

    @classmethod
    def from_file(cls, spark: SparkSession, path: str | Path, *overrides: str) -> Self:
        """Return one with the command line's config and its `key=value` overrides."""
        return cls(spark, **load_config(path, overrides).model_dump(exclude_unset=True))

    def with_settings(self, **changes: Any) -> Self:
        """Return a copy with nested settings changed, as in `train={"recipe": "paper"}`."""
        if "warehouse" in changes:  # other settings' defaults follow from it
            raise ConfigError("for another warehouse, make another Recommender")
        other = copy.copy(self)
        other._frames = dict(self._frames)
        if "sources" in changes:
            other._base, other._given = self.config, {}
        other._base = updated(other._base, without_frames(changes, other._frames))
        return other

    def fit(
        self, likes: Data | None = None, items: Data | None = None, users: Data | None = None
    ) -> Self:
        """Train an image model and register it. With no likes, it reads the sources that it has."""
        chosen = self._with_sources(likes=likes, items=items, users=users)
        self._run_on(chosen, FOR_IMAGES, "ingest", "features", "sample", "train")
        return self

    def recommend(self, k: int | None = None, users: Data | None = None) -> DataFrame:
        """Write the champion's lists: `user_id`, `rank`, `item_id`, `score` and `source`.

        With `users`, only theirs, to `selected_recommendations` unless `recommend.table` is set.
        """
        changes: dict[str, Any] = {} if k is None else {"k": k}
        if users is not None:
            changes["users"] = as_source("users", users)
            if "table" not in self.config.recommend.model_fields_set:
                changes["table"] = SOME_USERS_LISTS
        workspace = self.with_settings(recommend=changes)._workspace()
        table = workspace.config.recommend.table
        # A trial's filters are its own, and must not cut the published lists.
        Runner(workspace).run(["recommend", *(self._takedown() if table == IMAGE_LISTS else [])])
        return workspace.warehouse.read(table).rows

    def recommend_products(
        self,
        photos: Data | None = None,
        catalog: Data | None = None,
        taxonomy: Data | None = None,
        brands: Data | None = None,
        k: int | None = None,
    ) -> DataFrame:
        """Fit a product model to the `catalog` of products, register it, and write its lists:

        `user_id`, `rank`, `product_id`, `score`, `topic` and `evidence`.
        """
        chosen = self._with_sources(
            photos=photos, products=catalog, taxonomy=taxonomy, brands=brands
        )
        chosen = chosen if k is None else chosen.with_settings(products={"k": k})
        self._run_on(chosen, FOR_PRODUCTS, "ingest", "products")
        return self.table(PRODUCT_LISTS)

    def similar(self, k: int | None = None) -> DataFrame:
        """Write each item's nearest items: `item_id`, `rank`, `similar_id` and `score`."""
        chosen = self if k is None else self.with_settings(recommend={"k": k})
        chosen._run_one("similar")
        return self.table(SIMILAR_ITEMS)

    def withdraw(self) -> None:
        """Take whatever the filters forbid out of all lists and the registered models."""
        self._run_one("withdraw")

    def evaluate(self) -> DataFrame:
        """Return the champion's held-out metrics beside popularity's, with a row for each k."""
        if not (metrics := evaluate.image_metrics(self._workspace())):
            raise DataError("there are no test likes to score: see sample.test")
        return self._frame(evaluate.Evaluation(metrics, []).tables[0])

    def compare(self, **lists: Data) -> DataFrame:
        """Score a model with these settings, MLlib's ALS and your `lists` on the same likes."""
        sources = {name: as_source(name, data) for name, data in lists.items()}
        chosen = self.with_settings(compare={"lists": sources})
        return self._frame(chosen._run_one("compare")[0])

    def report(self) -> str:
        """Write one HTML page on the lists and the data, and return where it is."""
        return self._run_one("report")

    def table(self, name: str) -> DataFrame:
        """Return any of the warehouse's tables, such as `rejected` or `item_features`."""
        return self._workspace().warehouse.read(name).rows

    def _with_sources(self, **given: Data | None) -> Self:
        """Return a copy with these sources. New likes or photos end those given with the old."""
        new = {name: as_source(name, data) for name, data in given.items() if data is not None}
        gone = given if next(iter(given)) in new else new
        other = self.with_settings()
        other._given = {name: x for name, x in self._given.items() if name not in gone}
        other._given |= without_frames(new, other._frames)
        return other

    def _run_on(self, chosen: Self, sources: Collection[str], *jobs: str) -> None:
        """Run jobs that begin with an ingest of some sources, which become ours once it is done."""

        def adopt_sources(job: str, _: object) -> None:
            if job == "ingest":
                self._given, self._frames = chosen._given, chosen._frames

        Runner(chosen._workspace(), on_done=adopt_sources).run([*jobs, *self._takedown()], sources)

    def _takedown(self) -> list[str]:
        """Return the job that ends a run, if there is a filter for it to apply."""
        return [] if self.config.filters == Filters() else ["withdraw"]

    def _run_one(self, job: str) -> Any:
        return Runner(self._workspace()).run_one(job)

    def _frame(self, result: ResultTable) -> DataFrame:
        return self.spark.createDataFrame(pa.table(result.to_columns()))

    def _workspace(self) -> Workspace:
        return Workspace(self.spark, self.config, frames=self._frames, pinned=True)
