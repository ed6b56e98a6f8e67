"""Checks on what a config asks of its jobs. They need no Spark, so a refusal is quick."""

from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from pathlib import Path

from npr_spark.config.loading import with_train_settings
from npr_spark.config.schema import Config
from npr_spark.config.section import Section, is_url
from npr_spark.config.sources import Pictures, Source
from npr_spark.environment import is_volume, on_databricks
from npr_spark.errors import ConfigError
from npr_spark.extras import require_extra
from npr_spark.job_specs import JOBS, WRITTEN_BY

NOTHING_TO_READ = "there is nothing to read: set sources.likes, or photos and products"
INGESTED = [table for table, job in WRITTEN_BY.items() if job == "ingest"]


def check_places(config: Config, jobs: Collection[str]) -> None:
    """Refuse a warehouse or a registry that the jobs cannot use."""
    if on_databricks() and config.folder().startswith("/Workspace/"):
        raise ConfigError(
            f"executors cannot write to {config.folder()}. Set `warehouse` to catalog.schema, and "
            "`files` to a volume's path."
        )
    if any(JOBS[name].uses_registry for name in jobs):
        _check_registry(config)


def check_jobs(config: Config, jobs: Collection[str]) -> None:
    """Refuse a config that lacks a place, a source or an extra that the jobs need."""
    check_places(config, jobs)
    specs = [JOBS[name] for name in jobs]
    if not config.sources.likes and (studies := [spec.name for spec in specs if spec.is_study]):
        raise ConfigError(f"{min(studies)} needs sources.likes")
    if "ingest" in jobs and not (config.sources.likes or config.sources.photos):
        raise ConfigError(NOTHING_TO_READ)
    required = dict.fromkeys(path for spec in specs for path in spec.requires)
    for path in required:
        for name, source in _sources_in(path, attrgetter(path)(config)):
            section, _, key = name.partition(".")
            check_sources(config, section, {key: source})
    if "tune" in required:
        _check_search(config)
    if "products.text_model" in required and config.products.text_model:
        require_extra("pretrained", "products.text_model", "Or set it to null, to use none.")
    if "train.reader" in required and config.train.reader == "petastorm":
        require_extra("petastorm", "train.reader=petastorm")


def _sources_in(path: str, setting: object) -> Iterator[tuple[str, Source]]:
    """Yield each source at or below a setting, with its dotted path."""
    if isinstance(setting, Source):
        yield path, setting
    elif isinstance(setting, Section | dict):
        for name, value in dict(setting).items():
            yield from _sources_in(f"{path}.{name}", value)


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
