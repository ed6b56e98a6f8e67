"""Every setting, with its meaning and its default."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field, PositiveInt, field_validator, model_validator

from npr_spark.config.nightly import Clean, Export, Filters, Gates
from npr_spark.config.section import (
    Location,
    ModelName,
    SchemaOrLocation,
    Section,
    Share,
    is_schema,
    is_url,
)
from npr_spark.config.sources import Source, Sources
from npr_spark.config.studies import Compare, Experiment, Tune
from npr_spark.config.train import Train
from npr_spark.environment import on_databricks
from npr_spark.errors import ConfigError
from npr_spark.features.settings import ContextSettings
from npr_spark.job_specs import WRITTEN_BY
from npr_spark.limits import LIST_LENGTH
from npr_spark.products.settings import DEFAULT_TEXT_MODEL, EnrichmentSettings, ProductSettings
from npr_spark.tables import IMAGE_LISTS, TABLE_NAME

DATABASE = "mlflow.db"

ListLength = Annotated[int, Field(ge=1, le=LIST_LENGTH)]


def sqlite_uri(database: Path) -> str:
    """Return MLflow's URI for a SQLite file."""
    return f"sqlite:///{quote(str(database))}"


class Ingest(Section):
    """Which rows `ingest` keeps."""

    max_rejected_share: Share = 0.05
    """The share of a source's rows that may be unusable, or have a bad value in one column.
    Past it, nothing is written."""
    user_share: float = Field(default=1, gt=0, le=1)
    """For a quick trial: keep this share of the users, and only the items that they like."""
    min_item_likes: int = Field(default=0, ge=0)
    """Drop items with fewer likes. The paper keeps those with more than 30."""
    min_user_likes: int = Field(default=0, ge=0)
    """Then drop users with fewer likes. The paper keeps those with more than 10."""

    def drops_likes(self) -> bool:
        """Return whether these settings may leave likes out."""
        return self.keeps_only_liked_items() or self.min_user_likes > 1

    def keeps_only_liked_items(self) -> bool:
        """Return whether an item with no kept like leaves the catalog."""
        return self.min_item_likes > 0 or self.user_share < 1


class Images(Section):
    """How image files become vectors."""

    network: ModelName = "facebook/dinov2-small"
    """The Transformers vision model that reads `image` files: a hub id, or a folder."""
    revision: str | None = Field(default=None, min_length=1)
    """A commit, tag or branch of that hub id. By default, the commit that the warehouse first
    extracted with. Another one extracts every file again."""
    max_unreachable_share: Share | Literal[1] = 0.05
    """The share of image files that may be missing or unreadable. `1` accepts anything."""


class Features(ContextSettings):
    """The settings of the contexts, and of the network that reads image files."""

    images: Images = Images()


class Sample(Section):
    """How likes are held out, and how tuples are drawn."""

    validation: Share = 0.1
    """The share of likes that steers training. The paper uses 0.15."""
    test: Share = 0.05
    """The share of likes that `evaluate` scores. The paper uses 0.5."""
    draws_per_like: float = Field(default=5, gt=0, le=50)
    """Outside the default recipe: the (user, liked item) pairs drawn for each like."""
    negatives: int = Field(default=10, ge=1, le=100)
    """Outside the default recipe: the negatives for each pair."""

    @model_validator(mode="after")
    def _leaves_training_likes(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("validation and test leave no likes to train on")
        return self


class Evaluate(Section):
    """What is scored on held-out likes."""

    k: list[ListLength] = Field(default=[5, 10, 20], min_length=1)
    """The list lengths to report."""
    max_users: PositiveInt = 10_000
    """The most users to score, also in `compare`, `tune` and `experiment`. Unless it is set,
    `evaluate` scores fewer on a catalog of over 50,000 items."""


class Recommend(Section):
    """Which lists are written, by which model, and where."""

    k: ListLength = 20
    """The length of each user's list."""
    memory_mb: float = Field(default=128, ge=1)
    """The budget for one task's block of scores."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the executors score. Each task holds its own copy of the item side on a GPU."""
    model: PositiveInt | str = "champion"
    """A version or an alias."""
    users: Source | None = None
    """`user_id`. Only these users get lists, which needs another `table`."""
    table: str = Field(default=IMAGE_LISTS, pattern=f"^{TABLE_NAME}$")
    """The table to write, in the warehouse."""

    @model_validator(mode="after")
    def _leaves_production_alone(self) -> Self:
        if self.table != IMAGE_LISTS and self.table in WRITTEN_BY:
            raise ValueError(f"the warehouse has a {self.table} table of its own")
        if self.users and self.table == IMAGE_LISTS:
            raise ValueError("lists for some users need a table of their own: set recommend.table")
        return self

    def in_production(self, version: int) -> Self:
        """Return these settings for everyone's published lists, from a model version."""
        return self.model_copy(update={"model": version, "users": None, "table": IMAGE_LISTS})


class Products(ProductSettings, Section):
    """How product lists are made."""

    k: ListLength | None = None  # type: ignore[assignment]
    """The length of each user's list. By default, `recommend.k`."""
    seed: int | None = None  # type: ignore[assignment]
    """Orders products of equal priority. By default, the top-level `seed`."""
    photos: Literal["page", "all"] = "page"
    """A user's latest page of photos, or all of them (§4.6)."""
    text_model: ModelName | None = DEFAULT_TEXT_MODEL
    """The sentence encoder that finds sensitive goods and photos, and matches words for the default
    method: a hub id, a folder, or `null` for none."""
    enrichment: EnrichmentSettings | None = EnrichmentSettings()
    """How photos borrow the tags of similar photos. `null` turns that off."""

    def settings(self, default_k: int, default_seed: int) -> ProductSettings:
        """Return the product model's own settings."""
        chosen = self.model_dump(include=set(ProductSettings.model_fields))
        seed = default_seed if self.seed is None else self.seed
        return ProductSettings.model_validate(chosen | {"k": self.k or default_k, "seed": seed})


class Registry(Section):
    """Where MLflow keeps the runs and the models."""

    tracking_uri: str | None = None
    """By default `MLFLOW_TRACKING_URI`, or else the workspace's on Databricks, or else SQLite in
    the `_mlflow` folder of a local warehouse."""
    registry_uri: str | None = None
    """By default, as MLflow chooses: the tracking server's registry, or Unity Catalog."""
    experiment: str = "npr-spark"
    """The experiment that holds the runs. On Databricks, a bare name goes under `/Shared`, with its
    artifacts in the volume."""
    image_model: str = "npr-spark-images"
    """The registered name of the image model. In Unity Catalog, `catalog.schema.name`. If another
    warehouse has the default name, ours gets a suffix."""
    product_model: str = "npr-spark-products"
    """The registered name of the product model."""


class Config(Section):
    """All the settings."""

    warehouse: SchemaOrLocation
    """A folder or a URL, with one Delta table in each subfolder, or `catalog.schema`."""
    files: Location | None = None
    """A folder or a URL for checkpoints, reports and exports, which the executors share. If it is
    not the warehouse, training reads Parquet copies of the tables from here. By default the
    warehouse, or for a schema `npr-spark-files/CATALOG.SCHEMA`."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Decides the split, the tuples and the model's start."""
    spark: dict[str, str | bool | int | float] = {}
    """Spark properties for a session that npr-spark starts, as in `{spark.driver.memory: 8g}`."""
    sources: Sources = Sources()
    ingest: Ingest = Ingest()
    features: Features = Features()
    sample: Sample = Sample()
    train: Train = Train()
    evaluate: Evaluate = Evaluate()
    recommend: Recommend = Recommend()
    products: Products = Products()
    filters: Filters = Filters()
    gates: Gates = Gates()
    export: Export = Export()
    clean: Clean = Clean()
    experiment: Experiment = Experiment()
    compare: Compare = Compare()
    tune: Tune = Tune()
    mlflow: Registry = Registry()

    @model_validator(mode="before")
    @classmethod
    def _with_a_schemas_defaults(cls, settings: Any) -> Any:
        if not (isinstance(settings, dict) and is_schema(str(settings.get("warehouse")))):
            return settings
        schema, given = settings["warehouse"].replace("`", ""), settings.get("mlflow") or {}
        if on_databricks() and isinstance(given, dict):  # where all warehouses share one MLflow
            names = {f"{kind}_model": f"{schema}.npr_{kind}s" for kind in ("image", "product")}
            settings = settings | {"mlflow": {"experiment": f"npr-spark-{schema}"} | names | given}
        return settings | {"files": settings.get("files") or f"npr-spark-files/{schema}"}

    @field_validator("warehouse", "files")
    @classmethod
    def _readable_as_url(cls, location: str | None) -> str | None:
        if set(location or "") & set("#?%"):
            raise ValueError("the path cannot hold #, ? or %, since its files are opened as URLs")
        return location

    def in_catalog(self) -> bool:
        """Return whether the warehouse is a schema."""
        return is_schema(self.warehouse)

    def folder(self) -> str:
        """Return the folder for all that is not a table."""
        return self.files or self.warehouse

    def home_folder(self) -> str:
        """Return the folder of the lock and MLflow's files: a local warehouse, or else `files`."""
        return self.folder() if self.in_catalog() or is_url(self.warehouse) else self.warehouse

    def tracking_uri(self) -> str:
        """Return the URI of MLflow's tracking store."""
        if uri := self.mlflow.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"):
            return uri
        if on_databricks():
            return "databricks"
        if not (folder := self.mlflow_folder()):
            raise ConfigError("a remote warehouse needs MLFLOW_TRACKING_URI or mlflow.tracking_uri")
        return sqlite_uri(folder / DATABASE)

    def mlflow_folder(self) -> Path | None:
        """Return where MLflow's files go by default, or None for a remote warehouse."""
        return None if is_url(folder := self.home_folder()) else Path(folder, "_mlflow")
