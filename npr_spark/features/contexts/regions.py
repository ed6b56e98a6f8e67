"""The geo context: regions by mean shift, and each region's influence on the others (§5.3)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from npr_spark.core.arrays import Array
from npr_spark.features.contexts import mean_shift
from npr_spark.features.contexts.context import Context

SMALLEST_SPREAD = 0.25  # bandwidths; a region of one or two images has σ = 0


@dataclass(frozen=True)
class Regions(Context):
    """An item's vector is the influence of its region on each region."""

    columns = ("latitude", "longitude")
    sample_size = 50_000

    centres: Array
    influence: Array
    bandwidth_km: Array

    @classmethod
    def fit(
        cls, items: pa.Table, max_regions: int, bandwidth_km: float | None = None
    ) -> Self | None:
        points, placed = positions(items)
        points = points[placed]
        if not len(points):
            return None
        bandwidth_km = bandwidth_km or mean_shift.bandwidth_for(points, max_regions)
        centres = mean_shift.density_peaks(points, bandwidth_km)[:max_regions]
        chord, region = KDTree(centres).query(points)
        distance = mean_shift.great_circle_km(chord) / bandwidth_km
        spread = [np.std(distance[region == p]) if p in region else 0 for p in range(len(centres))]
        between = mean_shift.great_circle_km(cdist(centres, centres)) / bandwidth_km
        influence = _influence(between, np.maximum(spread, SMALLEST_SPREAD))
        return cls(centres, influence, np.array([bandwidth_km]))

    @property
    def width(self) -> int:
        return len(self.centres)

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        points, placed = positions(items)
        vectors = np.zeros((len(points), len(self.centres)), dtype=np.float32)
        vectors[placed] = self.influence[KDTree(self.centres).query(points[placed])[1]]
        return vectors, placed

    def positions(self) -> Array:
        """Return the centres in degrees, as a row of latitudes and a row of longitudes."""
        x, y, z = self.centres.T
        return np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])


def positions(items: pa.Table) -> tuple[Array, Array]:
    """Return the items as points on the sphere, and which of them have a position."""
    points = mean_shift.on_sphere(np.asarray(items["latitude"]), np.asarray(items["longitude"]))
    return points, np.isfinite(points).all(axis=1)


def _influence(distance: Array, spread: Array) -> Array:
    """Return f_pq = K(d(p, q) / σ_p) / σ_p, with K the standard normal density, in bandwidths."""
    sigma = spread[:, None]
    influence = np.exp(-0.5 * (distance / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    # The far tail would be subnormal in float32, which makes CPU arithmetic many times slower.
    return np.where(influence > 1e-8, influence, 0).astype(np.float32)
