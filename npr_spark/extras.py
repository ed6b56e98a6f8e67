"""Code that may not be installed: the optional extras, and classes named by import path."""

import shlex
from importlib import metadata
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from npr_spark.errors import SetupError

MODULES = {
    "connect": "grpc_status",
    "petastorm": "petastorm",
    "pretrained": "transformers",
    "tune": "optuna",
}


def is_installed(extra: str) -> bool:
    """Return whether an extra's packages can be imported."""
    return find_spec(MODULES[extra]) is not None


def require_extra(extra: str, purpose: str, otherwise: str = "") -> None:
    """Raise `SetupError`, with the command to install it, if an extra is missing."""
    if not is_installed(extra):
        advice = f"{purpose} needs the {extra} extra: `{install_command(extra)}`. {otherwise}"
        raise SetupError(advice.strip())


def install_command(extra: str) -> str:
    """Return the pip command for an extra's own packages, which works in any installation."""
    marked = (line.partition(";") for line in metadata.requires("npr-spark") or ())
    return shlex.join(["pip", "install", *(name.strip() for name, _, x in marked if extra in x)])


def import_path(kind: type) -> str:
    """Return a class's path, such as `my_package.signals.Trend`."""
    return f"{kind.__module__}.{kind.__qualname__}"


def import_class(path: str, base: type) -> Any:
    """Return the subclass of `base` at an import path, or raise `SetupError`."""
    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"cannot import {path}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise SetupError(f"{path} is not a subclass of {base.__name__}")
    return found
