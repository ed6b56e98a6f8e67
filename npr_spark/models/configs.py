"""The base class of a model's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar, Self

from npr_spark.errors import DataError

POSITIVE = {"gt": 0}


@dataclass(frozen=True)
class ModelConfig:
    """A model's settings, which are keys of `train` in a config file.

    pydantic checks each field by its type and its `metadata`, such as `{"gt": 0}`. It is a plain
    dataclass so that a model also runs where pydantic is not installed.
    """

    __pydantic_config__ = {"allow_inf_nan": False, "use_attribute_docstrings": True}

    needs_negatives: ClassVar[bool] = False
    """Whether it trains on (user, liked item, other item) tuples, and not on the likes alone."""

    item_contexts: ClassVar[Sequence[str]] = ()
    """The item contexts that it uses by default. If there is none, it takes none."""

    search_space: ClassVar[Mapping[str, Sequence[float]]] = {}
    """The values that `tune` tries by default."""

    @classmethod
    def names(cls) -> set[str]:
        """Return the names of the settings."""
        return {field.name for field in fields(cls)}

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Return the settings with these values, or raise pydantic's `ValidationError`."""
        return _validator(cls).validate_python(values)  # type: ignore[arg-type]

    def choose_contexts(self, available: Sequence[str], asked: Sequence[str] | None) -> list[str]:
        """Return the contexts to train with, in the order of `available`."""
        if asked is None:
            asked = [name for name in available if name in (*self.item_contexts, "attributes")]
        if missing := [name for name in asked if name not in available]:
            raise DataError(f"train.contexts names {missing[0]}, which the data does not have")
        return [name for name in available if name in asked]


@cache
def _validator(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
