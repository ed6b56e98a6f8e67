"""What a text model knows about words: the topics they lie near, and what kind of word they are."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import unit_rows
from npr_spark.core.products.arrays import (
    Floats,
    from_entries,
    largest_in_rows,
    row_maxima,
)
from npr_spark.core.products.stop_words import PLACES
from npr_spark.core.products.text_model import TextModel
from npr_spark.core.products.trees import TopicTree
from npr_spark.core.products.words import fold, words

# Cosines: where a word starts to be near a topic or a word, and where it means the same.
_NEAR_TOPIC, _NEAR_WORD, _SAME = 0.3, 0.5, 0.85
#: A word with no topic this close is about nothing that is sold.
_LEAST_BEST = 0.15
_PLACE_LIKE = 0.25
_NAME_LIKE = 0.15
_PROPER_NAMES = ("brand company manufacturer corporation", "smith johnson miller wilson davis")
_NEAREST_TOPICS, _NEAREST_WORDS = 128, 4
_WORDS_AT_ONCE = 1024


class Meanings:
    """Vectors of words, less what all words have in common."""

    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._vectors: dict[str, Floats] = {}
        #: The model's own vocabulary, by term.
        self.spellings = {fold(word): word for word in reversed(model.words()) if len(word) > 2}
        known = self._embed(list(self.spellings.values()))
        self._centre = known.sum(axis=0) / max(len(known), 1)

    def topic_vectors(self, tree: TopicTree) -> Floats:
        """Half name and half ancestors: `Collars` for dogs are not `Collars` for shirts."""
        names = self._embed([" ".join(words(name)) for name in tree.names])
        context = tree.lineage @ names - names
        # A top topic has no ancestors, so its descendants say which `Hardware` it is.
        tops = np.unique(tree.layers[:, 0])
        context[tops] = tree.lineage.T.tocsr()[tops] @ names - names[tops]
        return unit_rows(names + unit_rows(context))

    def closeness(self, wordings: Sequence[str], tree: TopicTree) -> sparse.csr_array:
        """Wordings x topics, from 0 for unrelated to 1."""
        topics = self.topic_vectors(tree)
        close = _nearest(self._subjects(wordings), topics, _NEAR_TOPIC, _NEAREST_TOPICS)
        return (close * (row_maxima(close) >= _LEAST_BEST)[:, None]).tocsr().power(2)

    def synonyms(self, wordings: Sequence[str], others: Sequence[str]) -> sparse.csr_array:
        """Wordings x others, from 0 to 1: `puppy` is much like `dog`."""
        return _nearest(
            self._subjects(wordings), self._subjects(others), _NEAR_WORD, _NEAREST_WORDS
        )

    def everyday_terms(self, names: Iterable[str]) -> set[str]:
        """The terms of the names that are the model's words, yet no proper names: `magic`."""
        known = set(self._model.words())
        spellings = {}
        for name in names:
            # As the brand writes it, where possible: `philips` is not `philip`.
            if (term := fold(word := "".join(words(name)))) in self.spellings:
                spellings[term] = word if word in known else self.spellings[term]
        vectors = self._centred(list(spellings.values()))
        likeness = np.maximum(*(self._likeness(vectors, kind.split()) for kind in _PROPER_NAMES))
        return {term for term, like in zip(spellings, likeness, strict=True) if like < _NAME_LIKE}

    def _subjects(self, wordings: Sequence[str]) -> Floats:
        """Vectors in which a place is close to nothing."""
        vectors = self._centred(wordings)
        vectors[self._likeness(vectors, PLACES.split()) > _PLACE_LIKE] = 0
        return vectors

    def _likeness(self, vectors: Floats, examples: Sequence[str]) -> Floats:
        return vectors @ unit_rows(self._centred(examples).mean(axis=0, keepdims=True))[0]

    def _centred(self, texts: Sequence[str]) -> Floats:
        return unit_rows(self._embed(texts) - self._centre)

    def _embed(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return self._embed(["word"])[:0]  # The model decides the width.
        new = sorted(set(texts) - self._vectors.keys())
        self._vectors.update(zip(new, self._model.embed(new), strict=True))
        return np.array([self._vectors[text] for text in texts])


def _nearest(vectors: Floats, others: Floats, near: float, count: int) -> sparse.csr_array:
    """The `count` best cosines of each vector, rescaled to 0 at `near` and 1 at the same."""
    blocks = [sparse.csr_array((0, len(others)), dtype=np.float32)]
    for start in range(0, len(vectors), _WORDS_AT_ONCE):
        cosines = vectors[start : start + _WORDS_AT_ONCE] @ others.T
        rows, columns = np.nonzero(cosines > near)
        close = np.minimum((cosines[rows, columns] - near) / (_SAME - near), 1)
        blocks.append(largest_in_rows(from_entries(rows, columns, close, cosines.shape), count))
    return sparse.csr_array(sparse.vstack(blocks))
