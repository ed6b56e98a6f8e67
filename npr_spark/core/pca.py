"""Principal components, shared by the topic and visual contexts."""

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import Array


def principal_axes(rows: Array | sparse.csr_array, dimensions: int) -> tuple[Array, Array] | None:
    """A basis, and the rows' mean in it. None when the rows do not vary.

    Axes without variance are left out, so there may be fewer than `dimensions`.
    """
    # Executors only apply a basis, and scikit-learn takes a second to import.
    from sklearn.utils.extmath import randomized_svd

    if min(rows.shape) == 0:
        return None
    # Centring would make sparse rows dense. It lowers the rank by one at most, so we find one
    # axis more without it, and centre in that small space.
    rank = min(dimensions + 1, *rows.shape)
    span = randomized_svd(rows, rank, n_iter=3, random_state=0)[2].T
    projected = (rows @ span).astype(np.float64)
    mean = projected.mean(axis=0)
    variance, axes = np.linalg.eigh((projected - mean).T @ (projected - mean) / len(projected))
    axes = axes[:, variance > 1e-8][:, ::-1][:, :dimensions]
    if not axes.size:
        return None
    return (span @ axes).astype(np.float32), (mean @ axes).astype(np.float32)
