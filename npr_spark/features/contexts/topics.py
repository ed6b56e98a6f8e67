"""The topic context: PCA of the items' words (§5.3), or LDA (its footnote 1)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse, special

from npr_spark.core.arrays import Array
from npr_spark.core.pca import principal_axes
from npr_spark.features.contexts.vocabulary import WordContext, frequent_terms


@dataclass(frozen=True)
class Topics(WordContext):
    """An item's vector is the principal components of its words' TF-IDF."""

    idf: Array
    basis: Array
    mean: Array

    @classmethod
    def fit(cls, items: pa.Table, dimensions: int, min_items: int, max_terms: int) -> Self | None:
        terms, occurs = frequent_terms(items, min_items, max_terms)
        idf = (1 + np.log(len(items) / occurs.sum(axis=0))).astype(np.float32)
        weights, present = _tf_idf(occurs, idf)
        axes = principal_axes(weights[present], dimensions)
        return cls(terms, idf, *axes) if axes else None

    @property
    def width(self) -> int:
        return len(self.mean)

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        weights, present = _tf_idf(self.occurrences(items), self.idf)
        return (weights @ self.basis - self.mean) * present[:, None], present


@dataclass(frozen=True)
class DirichletTopics(WordContext):
    """An item's vector is its mixture of topics, less the mean mixture."""

    sample_size = 20_000

    components: Array
    mean: Array

    @classmethod
    def fit(cls, items: pa.Table, dimensions: int, min_items: int, max_terms: int) -> Self | None:
        terms, occurs = frequent_terms(items, min_items, max_terms)
        if occurs.shape[1] < 2:
            return None
        lda = _lda(min(dimensions, occurs.shape[1]))
        mixtures = lda.fit_transform(occurs[np.diff(occurs.indptr) > 0])
        return cls(terms, lda.components_, mixtures.mean(axis=0))

    @property
    def width(self) -> int:
        return len(self.mean)

    def transform(self, items: pa.Table) -> tuple[Array, Array]:
        occurs = self.occurrences(items)
        present = np.diff(occurs.indptr) > 0
        mixtures = (self._fitted.transform(occurs) - self.mean) * present[:, None]
        return mixtures.astype(np.float32), present

    @cached_property
    def _fitted(self) -> Any:
        """Rebuilt from its public attributes, so that nothing is pickled."""
        lda, weights = _lda(len(self.components)), self.components
        lda.components_, lda.n_features_in_ = weights, weights.shape[1]
        lda.doc_topic_prior_ = 1 / len(weights)
        log_shares = special.psi(weights) - special.psi(weights.sum(axis=1, keepdims=True))
        lda.exp_dirichlet_component_ = np.exp(log_shares)
        return lda


def _lda(topics: int) -> Any:
    from sklearn.decomposition import LatentDirichletAllocation  # a second to import

    return LatentDirichletAllocation(topics, random_state=0)


def _tf_idf(occurs: sparse.csr_array, idf: Array) -> tuple[sparse.csr_array, Array]:
    """Return unit-length TF-IDF rows, and which of them have any term."""
    length = np.sqrt(occurs @ idf**2)
    return (occurs * idf * (1 / np.maximum(length, 1))[:, None]).tocsr(), length > 0
