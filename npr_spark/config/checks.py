"""Checks on what a config asks of its jobs. They need no Spark, so a refusal is quick."""

from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from npr_spark.config.schema import Config
from npr_spark.errors import ConfigError
from npr_spark.tables import WRITTEN_BY

INGESTED = [table for table, job in WRITTEN_BY.items() if job == "ingest"]
USE_THE_REGISTRY = {"train", "recommend", "products", "evaluate"}


def check_jobs(config: Config, jobs: Collection[str]) -> None:
    if "ingest" in jobs:
        if not (config.sources.likes or config.sources.photos):
            raise ConfigError("there is nothing to read: set sources.likes, or photos and products")
        _check_sources(config, INGESTED)
    if "evaluate" in jobs:
        _check_sources(config, ["judgements"])
    if USE_THE_REGISTRY.intersection(jobs):
        config.tracking_uri()
    if "products" in jobs and config.products.needed_text_model() and not find_spec("transformers"):
        raise ConfigError(
            'products.text_model needs `pip install ".[pretrained]"`. Set it to null to use none.'
        )


def _check_sources(config: Config, names: Collection[str]) -> None:
    for name, source in config.sources.given().items():
        if source.table or name not in names:
            continue
        if source.local_files() == []:
            raise ConfigError(f"sources.{name}: there is no {source.path}")
        if not source.known_format():
            raise ConfigError(f"sources.{name}: set `format`, which {source}'s name does not show")
        for table in WRITTEN_BY:
            if Path(str(source.path)).is_relative_to(Path(config.warehouse, table)):
                raise ConfigError(
                    f"sources.{name} lies where the warehouse keeps its {table} table. "
                    "Choose another warehouse."
                )
