"""Checks on the files that a config names. They need no Spark, so a refusal is quick."""

from pathlib import Path

from npr_spark.config.schema import Config
from npr_spark.errors import ConfigError
from npr_spark.tables import WRITTEN_BY


def check_sources(config: Config) -> None:
    if not config.sources.likes:
        raise ConfigError("there is nothing to read: set sources.likes")
    for name, source in config.sources.given().items():
        if source.table:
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
