"""The visual context: PCA of an image network's features (§5.3)."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from npr_spark.core.arrays import Array, to_matrix, unit_rows
from npr_spark.core.contexts.context import Context
from npr_spark.core.contexts.pca import principal_axes


@dataclass(frozen=True)
class Visual(Context):
    columns = ("visual",)
    sample_size = 10_000

    basis: Array
    mean: Array

    @classmethod
    def fit(cls, items: pa.Table, dimensions: int) -> Self | None:
        column = items["visual"].drop_null()
        if not len(column):
            return None
        vectors, _ = to_matrix(column, len(column[0]))
        axes = principal_axes(unit_rows(vectors), dimensions)
        return cls(*axes) if axes else None

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        vectors, present = to_matrix(items["visual"], len(self.basis))
        return (unit_rows(vectors) @ self.basis - self.mean) * present[:, None], present
