"""What every context provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import pyarrow as pa

from npr_spark.core.array_files import pack, unpack
from npr_spark.core.arrays import Array


@dataclass(frozen=True)
class Context(ABC):
    """A fitted transform from item columns to a vector. Its fields are NumPy arrays."""

    columns: ClassVar[tuple[str, ...]]
    """The item columns that it reads. It applies when the items have any of them."""

    sample_size: ClassVar[int]
    """The most items that it is fitted on."""

    in_paper: ClassVar[bool] = True
    """The paper recipe uses other contexts only when they are asked for."""

    @classmethod
    def columns_among(cls, available: Collection[str]) -> list[str]:
        """Return those of its columns that are available."""
        return [name for name in cls.columns if name in available]

    @classmethod
    @abstractmethod
    def fit(cls, items: pa.Table, *settings: Any, **named: Any) -> Self | None:
        """Fit on items that have this context. None when they hold nothing to learn from."""

    @abstractmethod
    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        """Return a float32 vector for each item, and which items have this context."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of its vectors."""

    def to_bytes(self) -> bytes:
        """Return its arrays as safetensors."""
        return pack({field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the context of this class that `to_bytes` stored."""
        return cls(**unpack(content))
