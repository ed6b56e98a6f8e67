"""Principal components, shared by the topic and visual contexts."""

import numpy as np
from scipy import linalg, sparse

from npr_spark.core.arrays import Array

OVERSAMPLING, POWER_ITERATIONS = 10, 3


def principal_axes(rows: Array | sparse.csr_array, dimensions: int) -> tuple[Array, Array] | None:
    """Return a basis, and the rows' mean in it. None when the rows do not vary.

    Axes without variance are left out, so there may be fewer than `dimensions`.
    """
    if min(rows.shape) == 0:
        return None
    # Centring would make sparse rows dense. It lowers the rank by one at most, so we find one
    # axis more without it, and centre in that small space.
    rank = min(dimensions + 1, *rows.shape)
    span = _leading_span(rows, rank)
    projected = (rows @ span).astype(np.float64)
    mean = projected.mean(axis=0)
    variance, axes = np.linalg.eigh((projected - mean).T @ (projected - mean) / len(projected))
    axes = axes[:, variance > 1e-8][:, ::-1][:, :dimensions]
    if not axes.size:
        return None
    return (span @ axes).astype(np.float32), (mean @ axes).astype(np.float32)


def _leading_span(rows: Array | sparse.csr_array, rank: int) -> Array:
    """Return orthonormal columns that about span the top `rank` right singular vectors.

    This is randomised subspace iteration (Halko et al. 2011). scikit-learn's takes longer to
    import than a small catalog takes to reduce.
    """
    width = min(rank + OVERSAMPLING, *rows.shape)
    span = np.random.default_rng(0).standard_normal((rows.shape[1], width), dtype=np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        span = linalg.qr(rows.T @ (rows @ span), mode="economic", check_finite=False)[0]
    return span
