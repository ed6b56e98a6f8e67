"""The visual context: an image network's features, reduced by PCA (§5.3), by a stacked
autoencoder or not at all (its footnote 2)."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.core.arrays import Array, to_matrix, unit_rows
from npr_spark.core.pca import principal_axes
from npr_spark.features.contexts.context import Context


@dataclass(frozen=True)
class VectorContext(Context):
    """Vectors are scaled to unit length, reduced, and centred."""

    columns = ("visual",)
    sample_size = 10_000

    mean: Array

    @classmethod
    def fit(cls, items: pa.Table, dimensions: int) -> Self | None:
        vectors, present = _unit_vectors(items)
        return cls._fit(vectors[present], dimensions) if present.any() else None

    @property
    def width(self) -> int:
        return len(self.mean)

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        vectors, present = _unit_vectors(items)
        reduced = np.zeros((len(items), len(self.mean)), dtype=np.float32)
        if present.any():
            reduced[present] = self._reduce(vectors[present]) - self.mean
        return reduced, present

    @classmethod
    @abstractmethod
    def _fit(cls, vectors: Array, dimensions: int) -> Self | None: ...

    @abstractmethod
    def _reduce(self, vectors: Array) -> Array: ...


@dataclass(frozen=True)
class Visual(VectorContext):
    """Reduces the vectors by PCA."""

    basis: Array

    @classmethod
    def _fit(cls, vectors: Array, dimensions: int) -> Self | None:
        axes = principal_axes(vectors, dimensions)
        return cls(basis=axes[0], mean=axes[1]) if axes else None

    def _reduce(self, vectors: Array) -> Array:
        return vectors @ self.basis


@dataclass(frozen=True)
class EncodedVisual(VectorContext):
    """Reduces the vectors by a stacked autoencoder."""

    outer: Array
    outer_bias: Array
    inner: Array

    @classmethod
    def _fit(cls, vectors: Array, dimensions: int) -> Self | None:
        from npr_spark.features.contexts.autoencoder import stacked_encoder  # brings torch with it

        if not vectors.std(axis=0).any():
            return None
        layers = stacked_encoder(vectors, dimensions)
        return cls(cls(np.zeros(0), *layers)._reduce(vectors).mean(axis=0), *layers)

    def _reduce(self, vectors: Array) -> Array:
        return np.tanh(vectors @ self.outer + self.outer_bias) @ self.inner


@dataclass(frozen=True)
class WholeVisual(VectorContext):
    """Only centres the vectors."""

    @classmethod
    def _fit(cls, vectors: Array, dimensions: int) -> Self:
        return cls(vectors.mean(axis=0))

    def _reduce(self, vectors: Array) -> Array:
        return vectors


def _unit_vectors(items: pa.Table) -> tuple[Array, Array]:
    width = pc.max(pc.list_value_length(items["visual"])).as_py() or 0
    vectors, present = to_matrix(items["visual"], width)
    return unit_rows(vectors), present
