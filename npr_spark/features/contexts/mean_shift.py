"""Gaussian mean shift on the sphere. scikit-learn's has a flat kernel and flat geometry."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from npr_spark.core.arrays import Array

EARTH_RADIUS_KM = 6371.0
KERNEL_REACH = 3.0  # bandwidths; the Gaussian is at 1% of its peak there
POINTS_A_CELL = 20  # a region of one item would say nothing of any other
MAX_STEPS = 100
SMALLEST_BANDWIDTH_KM = 0.05


def on_sphere(latitude: Array, longitude: Array) -> Array:
    """Return positions in degrees as points in km from the Earth's centre."""
    phi, lam = np.radians(latitude), np.radians(longitude)
    unit = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=1)
    return EARTH_RADIUS_KM * unit


def great_circle_km(chord_km: Array) -> Array:
    """Return the distance over the surface between points that are this far apart in space."""
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord_km / (2 * EARTH_RADIUS_KM), 1))


def bandwidth_for(points: Array, regions: int) -> float:
    """Return the finest bandwidth that is likely to give no more than this many regions."""
    # About half of the kernel-sized cells that hold points have a peak of their own.
    cells = min(2 * regions, max(len(points) // POINTS_A_CELL, 8))
    bandwidth = EARTH_RADIUS_KM
    while (finer := bandwidth / 2**0.5) > SMALLEST_BANDWIDTH_KM:
        _, counts = _cells(points, KERNEL_REACH * finer)
        if np.sort(counts)[-cells:].sum() < 0.95 * len(points):
            break
        bandwidth = finer
    return bandwidth


def density_peaks(points: Array, bandwidth_km: float) -> Array:
    """Return the peaks of the points' kernel density, highest first."""
    # Cells much smaller than the kernel stand in for their points, which bounds each step's cost.
    cells, counts = _cells(points, bandwidth_km / 3)
    tree = KDTree(cells)
    peaks, _ = _cells(points, bandwidth_km)
    density = np.zeros(len(peaks))
    moving = np.arange(len(peaks))
    for _ in range(MAX_STEPS):
        near = KDTree(peaks[moving]).sparse_distance_matrix(
            tree, KERNEL_REACH * bandwidth_km, output_type="ndarray"
        )
        pull = counts[near["j"]] * np.exp(-0.5 * (near["v"] / bandwidth_km) ** 2)
        kernel = sparse.coo_array((pull, (near["i"], near["j"])), (len(moving), len(cells)))
        shifted = _to_surface(kernel @ cells)
        step = np.linalg.norm(shifted - peaks[moving], axis=1)
        peaks[moving], density[moving] = shifted, kernel.sum(axis=1)
        moving = moving[step > 1e-3 * bandwidth_km]
        if not len(moving):
            break
    return _distinct(peaks[np.argsort(-density, kind="stable")], bandwidth_km)


def _cells(points: Array, side_km: float) -> tuple[Array, Array]:
    """Return the centre of mass and the number of points of each occupied cell of a cubic grid."""
    corners = np.floor(points / side_km).astype(np.int64)
    order = np.lexsort(corners.T)
    starts = np.flatnonzero(np.r_[True, np.diff(corners[order], axis=0).any(axis=1)])
    return _to_surface(np.add.reduceat(points[order], starts)), np.diff(np.r_[starts, len(points)])


def _to_surface(points: Array) -> Array:
    return points * (EARTH_RADIUS_KM / np.linalg.norm(points, axis=1, keepdims=True))


def _distinct(peaks: Array, radius_km: float) -> Array:
    """Drop each peak that lies within the radius of an earlier one."""
    tree = KDTree(peaks)
    keep = np.ones(len(peaks), dtype=bool)
    for index, peak in enumerate(peaks):
        if keep[index]:
            keep[tree.query_ball_point(peak, radius_km)] = False
            keep[index] = True
    return peaks[keep]
