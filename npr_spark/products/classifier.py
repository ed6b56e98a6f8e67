"""Learns from examples which kinds a text is of, by its meaning and by its spelling."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from npr_spark.products.arrays import Floats

_RIDGE, _KERNEL_SHARPNESS = 0.2, 2.5
#: The regression is smooth, so it would take `ginger beer` for beer although that is an example.
_BESIDE_ORDINARY = 0.6
_TEXTS_AT_ONCE = 1024


class Classifier:
    """Kernel ridge regression on a text model's vectors, and on runs of 3 to 5 letters.

    The letters catch what the model does not know, such as a listed word inside a compound.
    """

    def __init__(
        self, texts: Sequence[str], vectors: Floats, labels: Floats, spelling_weight: float
    ) -> None:
        """Fit on examples. `labels` is examples x kinds, and all 0 for an ordinary example."""
        self._examples = vectors
        self._is_ordinary = ~labels.any(axis=1)
        self._letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), dtype=np.float32)
        letters = self._letters.fit_transform(texts)
        # Written out, as scikit-learn's kernel works in float64, which is slower.
        gram = _kernel(vectors @ vectors.T) + spelling_weight * (letters @ letters.T).toarray()
        gram[np.diag_indices_from(gram)] += _RIDGE
        self._example_weights = np.linalg.solve(gram, labels)
        self._letter_weights = spelling_weight * (letters.T @ self._example_weights)

    def scores(self, texts: Sequence[str], vectors: Floats) -> Floats:
        """Return texts x kinds: near 1 for what is like a kind's examples, and else near 0."""
        scores = np.zeros((len(texts), self._example_weights.shape[1]))
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            block = slice(start, start + _TEXTS_AT_ONCE)
            cosines = vectors[block] @ self._examples.T
            by_meaning = _kernel(cosines) @ self._example_weights
            by_spelling = self._letters.transform(texts[block]) @ self._letter_weights
            weights = np.where(self._is_ordinary[cosines.argmax(axis=1)], _BESIDE_ORDINARY, 1)
            scores[block] = weights[:, None] * (by_meaning + by_spelling)
        return scores


def _kernel(cosines: Floats) -> Floats:
    """Return the Gaussian kernel of unit vectors, from their cosines."""
    return np.exp(_KERNEL_SHARPNESS * (cosines - 1))
