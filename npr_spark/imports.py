"""Finding a class by its import path, which is how configs and stored models name one."""

from pkgutil import resolve_name
from typing import Any

from npr_spark.errors import SetupError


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
