"""A YAML file and `key=value` overrides, to a checked configuration."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from npr_spark.config.schema import Config
from npr_spark.errors import ConfigError


def load_config(path: str | Path, overrides: Iterable[str] = ()) -> Config:
    """Read a YAML file, and apply `key=value` overrides.

    Relative paths, those in overrides too, are relative to the file.
    """
    path = Path(path)
    try:
        settings = _parse(path.read_bytes(), str(path)) or {}
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if not isinstance(settings, dict):
        raise ConfigError(f"{path} should hold settings such as `warehouse: ./warehouse`")
    for override in overrides:
        _override(settings, override)
    return _checked(settings, path.absolute().parent)


def config_of(settings: Mapping[str, Any]) -> Config:
    """Return the config with these settings. Relative paths are relative to the current folder."""
    return _checked(dict(settings), Path.cwd())


def updated(config: Config, changes: Mapping[str, Any]) -> Config:
    """Return the config with some nested settings changed."""
    return config_of(_merged(config.model_dump(exclude_unset=True), changes))


def with_train_settings(config: Config, values: Mapping[str, Any]) -> Config:
    """Return the config with some `train` settings changed. A key may be dotted, as `l2.topic`."""
    for key, value in values.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        config = updated(config, {"train": value})
    return config


def _merged(settings: Any, changes: Any) -> Any:
    if not (isinstance(settings, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**settings, **{key: _merged(settings.get(key), new) for key, new in changes.items()}}


def _checked(settings: dict[str, Any], folder: Path) -> Config:
    try:
        return Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        raise ConfigError("; ".join(map(_describe, error.errors()))) from None


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:  # a date such as 2020-13-01 gives the latter
        raise ConfigError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _override(settings: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    if not (key and equals):
        raise ConfigError(f"expected key=value, as in recommend.k=20, not {override!r}")
    # Spark's own property names hold dots.
    *parents, leaf = key.split(".", 1 if key.startswith("spark.") else -1)
    section = settings
    for depth, name in enumerate(parents):
        child = section.get(name) or {}
        if isinstance(child, str) and parents[:depth] == ["sources"]:
            child = {"path": child}
        if not isinstance(child, dict):
            raise ConfigError(f"{key}: {name} is a value, not a section")
        section[name] = section = child
    section[leaf] = _parse(value, key)


def _describe(error: Any) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown key {key}"
    return f"{key}: {error['msg'].removeprefix('Value error, ')}"
