"""The nearby context: how close two items are, which regions cannot tell within one region."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from npr_spark.core.arrays import Array
from npr_spark.features.contexts.context import Context
from npr_spark.features.contexts.mean_shift import bandwidth_for
from npr_spark.features.contexts.regions import positions

SCALES = (1 / 8, 1 / 4, 1 / 2, 1)  # of the bandwidth


@dataclass(frozen=True)
class Nearby(Context):
    """Random Fourier features (Rahimi and Recht 2007): the dot product of two items' vectors
    approximates a mixture of Gaussian kernels of the distance between them."""

    columns = ("latitude", "longitude")
    sample_size = 50_000
    in_paper = False

    frequencies: Array

    @classmethod
    def fit(
        cls, items: pa.Table, dimensions: int, bandwidth_km: float | None = None
    ) -> Self | None:
        points, placed = positions(items)
        if not placed.any():
            return None
        bandwidth_km = bandwidth_km or bandwidth_for(points[placed], regions=dimensions)
        scales = bandwidth_km * np.resize(SCALES, dimensions // 2)
        return cls(np.random.default_rng(0).standard_normal((3, len(scales))) / scales)

    @property
    def width(self) -> int:
        return 2 * self.frequencies.shape[1]

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        points, placed = positions(items)
        phases = np.nan_to_num(points) @ self.frequencies
        waves = np.hstack([np.cos(phases), np.sin(phases)]) / np.sqrt(phases.shape[1])
        return (waves * placed[:, None]).astype(np.float32), placed
