"""Checks on what a config asks of its jobs. They need no Spark, so a refusal is quick."""

from collections.abc import Collection, Mapping
from pathlib import Path

from npr_spark.config.loading import with_train_settings
from npr_spark.config.schema import Config
from npr_spark.config.section import is_url
from npr_spark.config.sources import Pictures, Source, Sources
from npr_spark.databricks import is_volume, on_databricks
from npr_spark.errors import ConfigError
from npr_spark.extras import require_extra
from npr_spark.job_specs import STUDIES, WRITTEN_BY

INGESTED = [table for table, job in WRITTEN_BY.items() if job == "ingest"]
USE_THE_REGISTRY = {
    "train",
    "recommend",
    "products",
    "evaluate",
    "report",
    "show",
    "similar",
    "rollback",
    "clean",
    *STUDIES,
}


def allowed_jobs(sources: Sources) -> list[str]:
    """What `run` runs."""
    return [
        "ingest",
        *(["features", "sample", "train", "recommend"] if sources.likes else []),
        *(["products"] if sources.photos else []),
        *(["evaluate"] if sources.likes or sources.judgements else []),
        "report",
    ]


def check_places(config: Config, jobs: Collection[str]) -> None:
    """Refuse a warehouse or a registry that the jobs cannot use."""
    if on_databricks() and config.folder().startswith("/Workspace/"):
        raise ConfigError(
            f"executors cannot write to {config.folder()}. Set `warehouse` to catalog.schema, and "
            "`files` to a volume's path."
        )
    if USE_THE_REGISTRY.intersection(jobs):
        _check_registry(config)


def check_jobs(config: Config, jobs: Collection[str]) -> None:
    """Refuse a config that lacks a place, a source or an extra that the jobs need."""
    check_places(config, jobs)
    if (studies := set(STUDIES).intersection(jobs)) and not config.sources.likes:
        raise ConfigError(f"{min(studies)} needs sources.likes")
    if "compare" in jobs:
        check_sources(config, "compare.lists", config.compare.lists)
    if "tune" in jobs:
        _check_search(config)
    if "ingest" in jobs or studies:
        if not (config.sources.likes or config.sources.photos):
            raise ConfigError("there is nothing to read: set sources.likes, or photos and products")
        check_sources(config, "sources", config.sources.given(INGESTED))
    if ("ingest" in jobs or studies) and config.filters.deleted_users:
        check_sources(config, "filters", {"deleted_users": config.filters.deleted_users})
    if {"train", "recommend", "products", "similar", "rollback"}.intersection(jobs):
        check_sources(config, "filters", config.filters.sources())
    if "recommend" in jobs and config.recommend.users:
        check_sources(config, "recommend", {"users": config.recommend.users})
    if "evaluate" in jobs:
        check_sources(config, "sources", config.sources.given(["judgements"]))
    if "products" in jobs and config.products.text_model:
        require_extra("pretrained", "products.text_model", "Or set it to null, to use none.")
    if ("train" in jobs or studies) and config.train.reader == "petastorm":
        require_extra("petastorm", "train.reader=petastorm")


def _check_registry(config: Config) -> None:
    shared = not (config.mlflow.experiment.startswith("/") or is_volume(config.folder()))
    if config.tracking_uri().startswith("databricks") and shared:
        raise ConfigError(
            "models hold users' likes, and the whole workspace could read them. Set `files` to a "
            "volume's path, or mlflow.experiment to a workspace path that you guard."
        )


def _check_search(config: Config) -> None:
    if config.tune.method == "optuna":
        require_extra("tune", "tune.method=optuna")
    if fixed := {"recency", "workers"}.intersection(config.tune.space):
        raise ConfigError(f"tune.space cannot hold {min(fixed)}, which all trials share")
    for key, values in config.tune.space.items():
        for value in values:
            with_train_settings(config, {key: value})


def check_sources(config: Config, section: str, sources: Mapping[str, Source]) -> None:
    """Refuse a source that is missing, cannot be opened, has no format or lies in our tables."""
    try:
        _check_sources(config, section, sources)
    except OSError as error:
        raise ConfigError(f"{section}: cannot open {error.filename}: {error.strerror}") from error


def _check_sources(config: Config, section: str, sources: Mapping[str, Source]) -> None:
    for name, source in sources.items():
        if isinstance(source, Pictures):
            more = {f"{name}.more_tags.{n}": each for n, each in enumerate(source.more_tags)}
            check_sources(config, section, more)
            if source.vectors and not (is_url(source.vectors) or Path(source.vectors).is_file()):
                raise ConfigError(f"{section}.{name}.vectors: there is no {source.vectors}")
        if source.table:
            ours = {f"{config.warehouse}.{table}".replace("`", "").lower() for table in INGESTED}
            if section == "sources" and source.table.replace("`", "").lower() in ours:
                raise ConfigError(
                    f"sources.{name} is a table that ingest writes. Choose another warehouse."
                )
            continue
        if source.local_files() == []:
            raise ConfigError(f"{section}.{name}: there is no {source.path}")
        if not source.known_format():
            raise ConfigError(
                f"{section}.{name}: set `format`, which {source}'s name does not show"
            )
        for table in WRITTEN_BY:
            if section == "sources" and Path(str(source.path)).is_relative_to(
                Path(config.warehouse, table)
            ):
                raise ConfigError(
                    f"sources.{name} lies where the warehouse keeps its {table} table. "
                    "Choose another warehouse."
                )
