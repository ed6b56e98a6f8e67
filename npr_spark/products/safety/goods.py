"""Tells which sensitive kinds of goods a title, a description or a category path names.

Every answer is a matrix with a row for each text and a column for each of `KINDS`.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from npr_spark.category_paths import Levels
from npr_spark.core.arrays import unit_rows
from npr_spark.products.matrices import Floats, Mask
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import TokenizedText, WordList, read_sections
from npr_spark.products.text.words import written_words

#: In order: a product of two kinds is withheld as the first.
REASONS = ("adult", "underwear", "intimate", "weapons", "tobacco", "alcohol", "medical")
KINDS = (*REASONS, "swimwear")

#: The score from which a text is of a kind by its meaning, where the kind's examples score 1.
_MIN_SCORE, _MIN_TOPIC_SCORE = 0.6, 0.65
#: Less is enough where nothing speaks against it, as for a title in `Gifts` or in no category.
_MIN_DOUBTFUL_SCORE = 0.32
#: More is needed where a word such as `gun` is excused by another, for it raises the score too.
_MIN_SCORE_IF_EXCUSED = 0.75
#: The cosines with its category's name between which a title goes from out of place to in place.
_OUT_OF_PLACE, _IN_PLACE = 0.25, 0.6
_PARENT_WEIGHT = 0.5
_SPELLING_WEIGHT = 0.6
#: Shorter listed words are no examples, as out of context they mean too many things.
_SHORTEST_EXAMPLE = 6
_LIST_SEPARATOR = re.compile(r"[,&/]| and ")
_DISTRACTION = re.compile(r"[a-z]+[0-9][a-z0-9]*|[0-9]+|(wo)?mens?|(fe)?male|girls?|boys?")


class _KindWords(NamedTuple):
    sure: WordList
    ambiguous: WordList
    unless: WordList


class GoodsClassifier:
    """Judges texts with a classifier that is fitted on the examples and words of `goods.toml`."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        kinds = [_examples(kind) for kind in KINDS]
        ordinary = list(map(_without_codes, read_sections("goods")["ordinary"].examples))
        self._for_products = embeddings.classifier(kinds, ordinary, _SPELLING_WEIGHT)
        # A mistake costs a whole category, and `Outerwear` is spelled much like `Underwear`.
        self._for_topics = embeddings.classifier(kinds, ordinary)

    def scores(self, texts: Sequence[str]) -> Floats:
        """Return each text's score for each kind, from about 0 for ordinary goods to 1."""
        return self._for_products.scores(list(map(_without_codes, texts)), self._vectors(texts))

    def of_titles(
        self, titles: Sequence[str], categories: Sequence[Levels], scores: Floats
    ) -> Mask:
        """Return kinds from the titles' `scores`. A title unlike its category needs less."""
        vectors = self._vectors(titles)
        names = [category[-1] if category else "" for category in categories]
        parents = [category[-2:][0] if category else "" for category in categories]
        cosines = [(vectors * self._vectors(level)).sum(axis=1) for level in (names, parents)]
        similarity = np.max(cosines, axis=0)
        thresholds = [_MIN_DOUBTFUL_SCORE, _MIN_SCORE]
        threshold = np.interp(similarity, [_OUT_OF_PLACE, _IN_PLACE], thresholds)
        return _over_threshold(scores, threshold[:, None], titles)

    def of_descriptions(self, descriptions: Sequence[str]) -> Mask:
        """Return the kinds on which words and meaning agree, as prose names much in passing."""
        kinds = kinds_by_words(descriptions)
        named = np.flatnonzero(kinds.any(axis=1))
        kinds[named] &= self.scores([descriptions[row] for row in named]) >= _MIN_DOUBTFUL_SCORE
        return kinds

    def of_topics(self, topics: Sequence[Levels]) -> Mask:
        """Return the kinds of each path's last level, read with the level above it."""
        names = [topic[-1] for topic in topics]
        parents = [topic[-2:][0] for topic in topics]
        vectors = unit_rows(self._vectors(names) + _PARENT_WEIGHT * self._vectors(parents))
        scores = self._for_topics.scores(list(map(_without_codes, names)), vectors)
        return _over_threshold(scores, _MIN_TOPIC_SCORE, names)

    def _vectors(self, texts: Sequence[str]) -> Floats:
        """Return the texts' vectors, with zeros for those that have no words to read."""
        cleaned = list(map(_without_codes, texts))
        vectors = self._embeddings.vectors(cleaned)
        vectors[[not text for text in cleaned]] = 0
        return vectors


def kinds_by_words(texts: Sequence[str], contexts: Sequence[str] | None = None) -> Mask:
    """Return the kinds that each text has a word for. An `unless` word counts in its context."""
    pairs = list(zip(texts, contexts or texts, strict=True))
    named = {pair: _named_kinds(*pair) for pair in set(pairs)}
    return np.array([named[pair] for pair in pairs], bool).reshape(-1, len(KINDS))


def kinds_of_paths(
    paths: Collection[Levels], classifier: GoodsClassifier | None
) -> dict[Levels, Mask]:
    """Return the row of kinds that each path names in any of its levels."""
    topics = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
    kinds: dict[Levels, Mask] = {(): np.zeros(len(KINDS), bool)}
    for topic, own in zip(topics, _own_kinds(topics, classifier), strict=True):
        counts = not (len(topic) == 1 and own.any() and _is_mostly_ordinary(topic[0], classifier))
        kinds[topic] = (own & counts) | kinds[topic[:-1]]
    return {path: kinds[path] for path in paths}


def is_excused(kind: str, text: str) -> bool:
    """Return whether a text has a word that overrules a hint that it is of a kind."""
    return _kind_words()[kind].unless.found_in(_harmless_phrases().without(TokenizedText(text)))


def _own_kinds(topics: Sequence[Levels], classifier: GoodsClassifier | None) -> Mask:
    """Return the kinds that each path names in its last level."""
    contexts = [" ".join(topic[-2:]) for topic in topics]
    kinds = kinds_by_words([topic[-1] for topic in topics], contexts)
    return kinds | classifier.of_topics(topics) if classifier else kinds


def _is_mostly_ordinary(department: str, classifier: GoodsClassifier | None) -> bool:
    """Return whether a name lists mostly ordinary goods, as `Food, Drinks & Tobacco` does."""
    parts = [(part,) for part in _LIST_SEPARATOR.split(department)]
    return len(parts) > 1 and 2 * _own_kinds(parts, classifier).any(axis=1).sum() < len(parts)


def _named_kinds(text: str, context: str) -> list[bool]:
    tokens = TokenizedText(text)
    if not _any_listed_word().found_in(tokens):
        return [False] * len(KINDS)
    rest = _harmless_phrases().without(tokens)
    return [
        listed.sure.found_in(rest)
        or (listed.ambiguous.found_in(rest) and not is_excused(kind, context))
        for kind, listed in _kind_words().items()
    ]


def _over_threshold(scores: Floats, threshold: Floats | float, texts: Sequence[str]) -> Mask:
    """Return which scores reach `threshold`, or the higher bar where the text has a listed word."""
    kinds = scores >= threshold
    for row, column in np.argwhere(kinds & (scores < _MIN_SCORE_IF_EXCUSED)):
        listed, tokens = _kind_words()[KINDS[column]], TokenizedText(texts[row])
        if listed.sure.found_in(tokens) or listed.ambiguous.found_in(tokens):
            kinds[row, column] = False
    return kinds


def _without_codes(text: str) -> str:
    """Return a text without the words that distract a text model: codes, and who it is for."""
    return " ".join(word for word in written_words(text) if not _DISTRACTION.fullmatch(word))


def _examples(kind: str) -> list[str]:
    section = read_sections("goods")[kind]
    listed = [word for word in section.words if len(word) >= _SHORTEST_EXAMPLE]
    return list(dict.fromkeys(map(_without_codes, [*section.examples, *listed])))


@cache
def _kind_words() -> dict[str, _KindWords]:
    sections = {kind: read_sections("goods")[kind] for kind in KINDS}
    return {
        kind: _KindWords(
            WordList(listed.words + listed.brands),
            WordList(listed.ambiguous),
            WordList(listed.unless),
        )
        for kind, listed in sections.items()
    }


@cache
def _harmless_phrases() -> WordList:
    return WordList(read_sections("goods")["ordinary"].words)


@cache
def _any_listed_word() -> WordList:
    """Return one list of all kinds' words, which most titles pass with a single look-up."""
    sections = read_sections("goods").values()
    return WordList(chain.from_iterable(s.words + s.brands + s.ambiguous for s in sections))
