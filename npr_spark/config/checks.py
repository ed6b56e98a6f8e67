"""Checks on what a config asks of its jobs. They need no Spark, so a refusal is quick."""

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path

from npr_spark.config.loading import with_train_settings
from npr_spark.config.schema import Config
from npr_spark.config.section import is_url
from npr_spark.config.sources import Pictures, Source
from npr_spark.errors import ConfigError
from npr_spark.tables import WRITTEN_BY

INGESTED = [table for table, job in WRITTEN_BY.items() if job == "ingest"]
STUDIES = {"experiment", "compare", "tune"}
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


def check_jobs(config: Config, jobs: Collection[str]) -> None:
    if (studies := STUDIES.intersection(jobs)) and not config.sources.likes:
        raise ConfigError(f"{min(studies)} needs sources.likes")
    if "compare" in jobs:
        _check_sources(config, "compare.lists", config.compare.lists)
    if "tune" in jobs:
        _check_search(config)
    if "ingest" in jobs or studies:
        if not (config.sources.likes or config.sources.photos):
            raise ConfigError("there is nothing to read: set sources.likes, or photos and products")
        _check_sources(config, "sources", config.sources.given(INGESTED))
    if {"recommend", "products", "similar", "withdraw", "rollback"}.intersection(jobs):
        _check_sources(config, "filters", config.filters.sources())
    if "recommend" in jobs and config.recommend.users:
        _check_sources(config, "recommend", {"users": config.recommend.users})
    if "evaluate" in jobs:
        _check_sources(config, "sources", config.sources.given(["judgements"]))
    if USE_THE_REGISTRY.intersection(jobs):
        config.tracking_uri()
    if "products" in jobs and config.products.needed_text_model() and not find_spec("transformers"):
        raise ConfigError(
            'products.text_model needs `pip install ".[pretrained]"`. Set it to null to use none.'
        )


def _check_search(config: Config) -> None:
    if config.tune.method == "optuna" and not find_spec("optuna"):
        raise ConfigError('tune.method=optuna needs `pip install ".[tune]"`')
    if fixed := {"recency", "workers"}.intersection(config.tune.space):
        raise ConfigError(f"tune.space cannot hold {min(fixed)}, which all trials share")
    for key, values in config.tune.space.items():
        for value in values:
            with_train_settings(config, {key: value})


def _check_sources(config: Config, section: str, sources: Mapping[str, Source]) -> None:
    for name, source in sources.items():
        if isinstance(source, Pictures):
            more = {f"{name}.more_tags.{n}": each for n, each in enumerate(source.more_tags)}
            _check_sources(config, section, more)
            if source.vectors and not (is_url(source.vectors) or Path(source.vectors).is_file()):
                raise ConfigError(f"{section}.{name}.vectors: there is no {source.vectors}")
        if source.table:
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
