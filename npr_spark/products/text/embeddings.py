"""What a text model knows about words: the topics they lie near, and what kind of word they are."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from npr_spark.core.arrays import largest_in_rows, unit_rows
from npr_spark.products.matrices import Floats, batches, from_entries, row_maxima
from npr_spark.products.text.encoder import TextModel
from npr_spark.products.text.word_lists import PLACES, read_sections
from npr_spark.products.text.words import joined_term, words, written_words
from npr_spark.products.trees import TopicTree

# Cosines: where a word starts to be near a topic or a word, and where it means the same.
_NEAR_TOPIC, _NEAR_WORD, _SAME = 0.3, 0.65, 0.85
#: The cosine from which another word shows that the model understands a word.
_SYNONYM = 0.7
#: A word with no topic this similar is about nothing that is sold.
_MIN_BEST_SIMILARITY = 0.15
_MIN_PLACE_SCORE, _MIN_NAME_COSINE = 0.2, 0.15
_PROPER_NAMES = ("brand company manufacturer corporation", "smith johnson miller wilson davis")
_NEAREST_TOPICS, _NEAREST_WORDS = 128, 4
#: The model's words that show what all words have in common, and those that join the lexicon.
_SAMPLE_SIZE, _MAX_MODEL_WORDS = 800, 6000
_TEXTS_PER_BATCH = 1024

_RIDGE, _KERNEL_SHARPNESS = 0.2, 2.5
#: The regression is smooth, so it would take `ginger beer` for beer although that is an example.
_WEIGHT_BESIDE_NEGATIVE = 0.6


class Embeddings:
    """Vectors of words and texts, centred on the mean word. Each text is embedded once."""

    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._cache: dict[str, Floats] = {}
        self._understood: dict[str, bool] = {}
        self._words = [word for word in model.words() if len(word) > 2]
        self._sample = self._words[:: len(self._words) // _SAMPLE_SIZE + 1]
        self._centre = self._embed(self._sample).sum(axis=0) / max(len(self._sample), 1)

    def vocabulary(self, subjects: Iterable[str]) -> dict[str, str]:
        """Return the spelling, by term, of the model's words that may be about these subjects.

        A multilingual model has too many words to embed them all, so static vectors choose.
        """
        chosen, examples = self._words, sorted(set(self._words).intersection(subjects))
        if len(chosen) > _MAX_MODEL_WORDS and examples:
            embed = self._model.embed_static
            centre = embed(self._sample).mean(axis=0)
            targets = unit_rows(embed(examples) - centre)
            cosines = [
                (unit_rows(embed(chosen[batch]) - centre) @ targets.T).max(axis=1)
                for batch in batches(len(chosen), _TEXTS_PER_BATCH)
            ]
            best = np.argsort(-np.concatenate(cosines), kind="stable")[:_MAX_MODEL_WORDS]
            chosen = [chosen[index] for index in np.sort(best)]
        return _by_term(chosen[:_MAX_MODEL_WORDS])

    def classifier(
        self, kinds: Sequence[Sequence[str]], ordinary: Sequence[str], spelling_weight: float = 0
    ) -> "KernelClassifier":
        """Fit each kind's examples against the `ordinary` ones and some of the model's words."""
        positives = [text for examples in kinds for text in examples]
        # The sample is random, so a few of its words are of these kinds themselves.
        cosines = (self.vectors(self._sample) @ self.vectors(positives).T).max(axis=1)
        negatives = [*ordinary, *compress(self._sample, cosines < _SYNONYM)]
        sizes = [*map(len, kinds), len(negatives)]
        labels = np.repeat(np.eye(len(sizes), len(kinds), dtype=np.float32), sizes, axis=0)
        texts = [*positives, *negatives]
        return KernelClassifier(texts, self.vectors(texts), labels, spelling_weight)

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Return a unit vector for each text."""
        return unit_rows(self._embed(texts) - self._centre)

    def word_vectors(self, spellings: Sequence[str]) -> Floats:
        """Return `vectors`, with zeros for the words that the model does not understand.

        It guesses those from their first letters, and puts `chiot` next to `chimes`. So a word
        counts only if it is one of the model's own, or has a synonym that begins differently.
        """
        vectors = self.vectors(spellings)
        self._check_understanding(spellings)
        vectors[[not self._understood.get(spelling, True) for spelling in spellings]] = 0
        return vectors

    def topic_vectors(self, tree: TopicTree) -> Floats:
        """Return topic vectors, half name and half ancestors, as dogs and shirts have collars."""
        names = self._embed([" ".join(written_words(name)) for name in tree.names])
        context = tree.ancestors @ names - names
        # A top topic has no ancestors, so its descendants say which `Hardware` it is.
        tops = np.unique(tree.layers[:, 0])
        context[tops] = tree.ancestors.T.tocsr()[tops] @ names - names[tops]
        return unit_rows(names + unit_rows(context))

    def topic_similarity(self, spellings: Sequence[str], tree: TopicTree) -> sparse.csr_array:
        """Return spellings x topics, from 0 for unrelated to 1."""
        topics = self.topic_vectors(tree)
        near = _nearest(self._without_places(spellings), topics, _NEAR_TOPIC, _NEAREST_TOPICS)
        return (near * (row_maxima(near) >= _MIN_BEST_SIMILARITY)[:, None]).tocsr().power(2)

    def word_similarity(self, spellings: Sequence[str], others: Sequence[str]) -> sparse.csr_array:
        """Return spellings x others, from 0 to 1: `puppy` is much like `dog`."""
        vectors, other_vectors = self._without_places(spellings), self._without_places(others)
        return _nearest(vectors, other_vectors, _NEAR_WORD, _NEAREST_WORDS)

    def everyday_terms(self, names: Iterable[str]) -> set[str]:
        """Return the terms of the names that are the model's words but no proper names: `magic`."""
        known, by_term = set(self._model.words()), _by_term(self._words)
        spellings = {}
        for name in names:
            word, term = "".join(words(name)), joined_term(name)
            if term in by_term:
                # As the brand writes it, where possible: `philips` is not `philip`.
                spellings[term] = word if word in known else by_term[term]
        kinds = np.array([self.vectors(kind.split()).mean(axis=0) for kind in _PROPER_NAMES])
        cosines = self.vectors(list(spellings.values())) @ unit_rows(kinds).T
        return set(compress(spellings, cosines.max(axis=1) < _MIN_NAME_COSINE))

    def _check_understanding(self, spellings: Sequence[str]) -> None:
        """Record whether each single word that is not the model's has a synonym that is."""
        own = set(self._words)
        new = sorted({word for word in spellings if " " not in word} - own - set(self._understood))
        others = sorted(own.intersection(self._cache))
        other_vectors, other_starts = self.vectors(others), np.array([w[:2] for w in others], str)
        for batch in batches(len(new), _TEXTS_PER_BATCH):
            cosines = self.vectors(new[batch]) @ other_vectors.T
            cosines[np.array([word[:2] for word in new[batch]])[:, None] == other_starts] = 0
            understood = cosines.max(axis=1, initial=0) >= _SYNONYM
            self._understood.update(zip(new[batch], understood, strict=True))

    def _without_places(self, spellings: Sequence[str]) -> Floats:
        """Return `word_vectors`, with zeros for the names of places."""
        vectors = self.word_vectors(spellings)
        places = self.classifier([PLACES], read_sections("photos")["ordinary"].examples)
        vectors[places.scores(spellings, vectors)[:, 0] > _MIN_PLACE_SCORE] = 0
        return vectors

    def _embed(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return self._embed(["word"])[:0]  # The model decides the width.
        new = sorted(set(texts) - self._cache.keys())
        self._cache.update(zip(new, self._model.embed(new), strict=True))
        return np.array([self._cache[text] for text in texts])


class KernelClassifier:
    """Kernel ridge regression on a text model's vectors, and on character 3- to 5-grams.

    The characters catch what the model does not know, such as a listed word inside a compound.
    """

    def __init__(
        self, texts: Sequence[str], vectors: Floats, labels: Floats, spelling_weight: float
    ) -> None:
        """Fit on examples. `labels` is examples x kinds, and all 0 for a negative example."""
        self._examples = vectors
        self._is_negative = ~labels.any(axis=1)
        self._ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), dtype=np.float32)
        ngrams = self._ngrams.fit_transform(texts)
        # Written out, as scikit-learn's kernel works in float64, which is slower.
        gram = _gaussian(vectors @ vectors.T) + spelling_weight * (ngrams @ ngrams.T).toarray()
        gram[np.diag_indices_from(gram)] += _RIDGE
        self._example_weights = np.linalg.solve(gram, labels)
        self._ngram_weights = spelling_weight * (ngrams.T @ self._example_weights)

    def scores(self, texts: Sequence[str], vectors: Floats) -> Floats:
        """Return texts x kinds: near 1 for what is like a kind's examples, and else near 0."""
        scores = np.zeros((len(texts), self._example_weights.shape[1]))
        for batch in batches(len(texts), _TEXTS_PER_BATCH):
            cosines = vectors[batch] @ self._examples.T
            by_meaning = _gaussian(cosines) @ self._example_weights
            by_spelling = self._ngrams.transform(texts[batch]) @ self._ngram_weights
            beside_negative = self._is_negative[cosines.argmax(axis=1), None]
            weights = np.where(beside_negative, _WEIGHT_BESIDE_NEGATIVE, 1)
            scores[batch] = weights * (by_meaning + by_spelling)
        return scores


def _gaussian(cosines: Floats) -> Floats:
    """Return the Gaussian kernel of unit vectors, from their cosines."""
    return np.exp(_KERNEL_SHARPNESS * (cosines - 1))


def _nearest(vectors: Floats, others: Floats, near: float, count: int) -> sparse.csr_array:
    """Return the `count` best cosines of each vector, rescaled to 0 at `near` and 1 at `_SAME`."""
    blocks = [sparse.csr_array((0, len(others)), dtype=np.float32)]
    for batch in batches(len(vectors), _TEXTS_PER_BATCH):
        cosines = vectors[batch] @ others.T
        rows, columns = np.nonzero(cosines > near)
        scaled = np.minimum((cosines[rows, columns] - near) / (_SAME - near), 1)
        blocks.append(largest_in_rows(from_entries(rows, columns, scaled, cosines.shape), count))
    return sparse.csr_array(sparse.vstack(blocks))


def _by_term(spellings: Sequence[str]) -> dict[str, str]:
    """Return the first spelling of each term."""
    return {joined_term(word): word for word in reversed(spellings)}
