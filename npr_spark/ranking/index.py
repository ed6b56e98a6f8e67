"""Finding the items with high inner products, in a catalog too large to score whole."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from npr_spark.core.arrays import Array

DIMENSIONS = 192
PROBED_CELLS = 128
SAMPLE_PER_CELL = 40
ROWS_PER_STEP = 32_768


@dataclass(frozen=True)
class ItemIndex:
    """A Faiss inverted file of 4-bit codes, behind the projection that queries take.

    Faiss is imported on use, since most catalogs need no index.
    """

    faiss_index: Any

    @staticmethod
    def serialised(vectors: Array, query_sizes: Array) -> Array:
        """Build an index as bytes. `query_sizes` is a typical query's size in each column."""
        import faiss

        cells = max(1, min(2 * int(len(vectors) ** 0.5), len(vectors) // SAMPLE_PER_CELL))
        chosen = np.random.default_rng(0).permutation(len(vectors))[: SAMPLE_PER_CELL * cells]
        sample, sizes = vectors[chosen], np.maximum(np.abs(query_sizes), 1e-6)
        mean = sample.mean(axis=0)  # adds the same to all of a user's scores
        scaled = (sample - mean) * sizes
        axes = np.linalg.eigh(scaled.T @ scaled)[1][:, -DIMENSIONS:]
        # A random rotation spreads the variance evenly over the codes.
        width = axes.shape[1]
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))[0]
        axes = (axes @ rotation).astype(np.float32)

        # An item goes to the nearest cell, and a query to the cells whose centres score highest.
        nearest, highest = faiss.IndexFlatL2(width), faiss.IndexFlatIP(width)
        codes = faiss.IndexIVFPQFastScan(
            nearest, width, cells, width, 4, faiss.METRIC_INNER_PRODUCT
        )
        codes.cp.spherical = False  # a vector's length counts in an inner product
        codes.by_residual = False  # fast scan loses residuals beside the cells' own large scores
        codes.train(scaled @ axes)
        for first in range(0, len(vectors), ROWS_PER_STEP):
            codes.add((vectors[first : first + ROWS_PER_STEP] - mean) @ (axes * sizes[:, None]))
        highest.add(nearest.reconstruct_n(0, cells))
        codes.quantizer, codes.nprobe = highest, PROBED_CELLS
        projection = faiss.LinearTransform(vectors.shape[1], width, False)
        faiss.copy_array_to_vector((axes / sizes[:, None]).T.ravel(), projection.A)
        projection.is_trained = True
        return faiss.serialize_index(faiss.IndexPreTransform(projection, codes))

    @classmethod
    def opened(cls, serialised: Array) -> Self:
        """Return the index in such bytes."""
        import faiss

        return cls(faiss.deserialize_index(serialised))

    def __len__(self) -> int:
        return self.faiss_index.ntotal

    def search(self, queries: Array, count: int) -> Array:
        """Return a row of items for each query, filled up with -1."""
        return self.faiss_index.search(queries, count)[1]
