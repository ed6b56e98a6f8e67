"""The optional parts, and how to install one that is missing."""

import shlex
from importlib import metadata
from importlib.util import find_spec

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
