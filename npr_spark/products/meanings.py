"""What a text model knows about words: the topics they lie near, and what kind of word they are."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy import sparse

from npr_spark.core.arrays import unit_rows
from npr_spark.products.arrays import (
    Floats,
    from_entries,
    largest_in_rows,
    row_maxima,
)
from npr_spark.products.classifier import Classifier
from npr_spark.products.stop_words import PLACES
from npr_spark.products.text_model import TextModel
from npr_spark.products.trees import TopicTree
from npr_spark.products.word_lists import read_sections
from npr_spark.products.words import fold, phrase, words, written_words

# Cosines: where a word starts to be near a topic or a word, and where it means the same.
_NEAR_TOPIC, _NEAR_WORD, _SAME = 0.3, 0.65, 0.85
#: A word with no topic this close is about nothing that is sold.
_LEAST_BEST = 0.15
_PLACE_LIKE = 0.2
_NAME_LIKE = 0.15
_PROPER_NAMES = ("brand company manufacturer corporation", "smith johnson miller wilson davis")
_NEAREST_TOPICS, _NEAREST_WORDS = 128, 4
_WORDS_AT_ONCE = 1024
#: The model's words that show what all words have in common, and those that join the lexicon.
_SAMPLE_SIZE, _MOST_MODEL_WORDS = 800, 6000
#: The cosine from which another word shows that the model understands a word.
_SYNONYM = 0.7


class Meanings:
    """Vectors of words and texts, less what all words have in common."""

    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._vectors: dict[str, Floats] = {}
        self._understood: dict[str, bool] = {}
        self._words = [word for word in model.words() if len(word) > 2]
        self._spellings = {phrase(word): word for word in reversed(self._words)}
        self._sample = self._words[:: len(self._words) // _SAMPLE_SIZE + 1]
        sample = self._embed(self._sample)
        self._centre = sample.sum(axis=0) / max(len(sample), 1)

    def vocabulary(self, subjects: Iterable[str]) -> dict[str, str]:
        """Return the spelling, by term, of the model's words that may be about these subjects.

        A multilingual model has too many words to embed them all on every fit.
        """
        whole = sorted(set(self._words).intersection(subjects))
        chosen = self._shortlist(self._words, whole, _MOST_MODEL_WORDS)
        return {phrase(word): word for word in reversed(chosen)}

    def classifier(
        self, kinds: Sequence[Sequence[str]], ordinary: Sequence[str], spelling_weight: float = 0
    ) -> Classifier:
        """Fit each kind's examples against the `ordinary` ones and some of the model's words."""
        positives = [text for examples in kinds for text in examples]
        # The sample is random, so a few of its words are of these kinds themselves.
        likeness = (self.vectors(self._sample) @ self.vectors(positives).T).max(axis=1)
        negatives = [*ordinary, *compress(self._sample, likeness < _SYNONYM)]
        sizes = [*map(len, kinds), len(negatives)]
        labels = np.repeat(np.eye(len(sizes), len(kinds), dtype=np.float32), sizes, axis=0)
        texts = [*positives, *negatives]
        return Classifier(texts, self.vectors(texts), labels, spelling_weight)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
        return unit_rows(self._embed(texts) - self._centre)

    def word_vectors(self, wordings: Sequence[str]) -> Floats:
        """Return `vectors`, with zeros for the words that the model does not understand.

        It guesses those from their first letters, and puts `chiot` next to `chimes`. So a word
        counts only if it is one of the model's own, or has a synonym that begins differently.
        """
        vectors = self.vectors(wordings)
        self._check_understanding(wordings)
        vectors[[not self._understood.get(wording, True) for wording in wordings]] = 0
        return vectors

    def topic_vectors(self, tree: TopicTree) -> Floats:
        """Half name and half ancestors: `Collars` for dogs are not `Collars` for shirts."""
        names = self._embed([" ".join(written_words(name)) for name in tree.names])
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
            if (term := fold(word := "".join(words(name)))) in self._spellings:
                spellings[term] = word if word in known else self._spellings[term]
        vectors = self.vectors(list(spellings.values()))
        likeness = np.maximum(*(self._likeness(vectors, kind.split()) for kind in _PROPER_NAMES))
        return {term for term, like in zip(spellings, likeness, strict=True) if like < _NAME_LIKE}

    def _shortlist(self, texts: Sequence[str], examples: Sequence[str], count: int) -> list[str]:
        """Return the `count` texts that are most like any example by the model's cheap vectors."""
        if len(texts) <= count or not examples:
            return list(texts[:count])
        centre = self._model.sketch(texts[:: len(texts) // _SAMPLE_SIZE + 1]).mean(axis=0)
        targets = unit_rows(self._model.sketch(examples) - centre)
        likeness = []
        for start in range(0, len(texts), _WORDS_AT_ONCE):
            block = unit_rows(self._model.sketch(texts[start : start + _WORDS_AT_ONCE]) - centre)
            likeness.append((block @ targets.T).max(axis=1))
        best = np.argsort(-np.concatenate(likeness), kind="stable")[:count]
        return [texts[index] for index in np.sort(best)]

    def _check_understanding(self, wordings: Sequence[str]) -> None:
        """Record whether each single word that is not the model's has a synonym that is."""
        own = set(self._words)
        new = sorted({word for word in wordings if " " not in word} - own - self._understood.keys())
        others = sorted(own.intersection(self._vectors))
        other_vectors, other_starts = self.vectors(others), np.array([w[:2] for w in others], str)
        for start in range(0, len(new), _WORDS_AT_ONCE):
            block = new[start : start + _WORDS_AT_ONCE]
            cosines = self.vectors(block) @ other_vectors.T
            cosines[np.array([word[:2] for word in block])[:, None] == other_starts] = 0
            understood = cosines.max(axis=1, initial=0) >= _SYNONYM
            self._understood.update(zip(block, understood, strict=True))

    def _subjects(self, wordings: Sequence[str]) -> Floats:
        """Vectors in which a place is close to nothing."""
        vectors = self.word_vectors(wordings)
        ordinary = read_sections("photos")["ordinary"].examples
        places = self.classifier([PLACES.split()], ordinary)
        vectors[places.scores(wordings, vectors)[:, 0] > _PLACE_LIKE] = 0
        return vectors

    def _likeness(self, vectors: Floats, examples: Sequence[str]) -> Floats:
        return vectors @ unit_rows(self.vectors(examples).mean(axis=0, keepdims=True))[0]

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
