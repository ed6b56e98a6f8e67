"""Tells from a title or a category path which sensitive kinds of goods it names, if any."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from npr_spark.core.arrays import unit_rows
from npr_spark.core.products.arrays import Floats
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.trees import Levels
from npr_spark.core.products.word_lists import Wording, WordList, read_sections
from npr_spark.core.products.words import written_words

Kinds = frozenset[str]

#: A text is of a kind by its meaning from this score on, where the kind's examples score 1.
_LEAST_SCORE = 0.45
#: An ambiguous word such as `gun` does not count in a text that scores less than this.
_CLEARLY_ORDINARY = 0.03
_PARENT_WEIGHT = 0.5
#: The text model reads so many titles: of a larger catalog, those most like sensitive goods.
_MOST_TITLES_READ = 20_000
_LIST_SEPARATOR = re.compile(r"[,&/]| and ")
_DISTRACTION = re.compile(r"[a-z]*[0-9][a-z0-9]*|(wo)?mens?|(fe)?male|girls?|boys?|for")


class _KindWords(NamedTuple):
    sure: WordList
    ambiguous: WordList
    unless: WordList


def kinds_of_titles(titles: Iterable[str], meanings: Meanings | None) -> dict[str, Kinds]:
    """Return the kinds, such as `weapons`, that each distinct title names."""
    readable = {title: _readable(title) for title in titles}
    scores: dict[str, dict[str, float]] = {}
    if meanings:
        examples = [text for kind in _kind_words() for text in _examples(kind)]
        read = meanings.shortlist(sorted(set(readable.values())), examples, _MOST_TITLES_READ)
        scores = dict(zip(read, _scores(meanings.vectors(read), meanings), strict=True))
    return {title: _kinds(title, title, scores.get(text, {})) for title, text in readable.items()}


def kinds_of_paths(paths: Collection[Levels], meanings: Meanings | None) -> dict[Levels, Kinds]:
    """Return the kinds that each path names in any of its levels."""
    topics = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
    scores: list[dict[str, float]] = [{} for _ in topics]
    if meanings:
        names = meanings.vectors([_readable(topic[-1]) for topic in topics])
        parents = meanings.vectors([_readable(topic[-2:][0]) for topic in topics])
        scores = _scores(unit_rows(names + _PARENT_WEIGHT * parents), meanings)
    kinds: dict[Levels, Kinds] = {(): frozenset()}
    for topic, score in zip(topics, scores, strict=True):
        own = _kinds(topic[-1], " ".join(topic[-2:]), score)
        if own and len(topic) == 1 and _is_mostly_ordinary(topic[0], meanings):
            own = frozenset()
        kinds[topic] = own | kinds[topic[:-1]]
    return {path: kinds[path] for path in paths}


def _is_mostly_ordinary(department: str, meanings: Meanings | None) -> bool:
    """Return whether a name lists mostly ordinary goods, as `Food, Drinks & Tobacco` does."""
    parts = kinds_of_titles(_LIST_SEPARATOR.split(department), meanings)
    return len(parts) > 1 and 2 * sum(map(bool, parts.values())) < len(parts)


def _kinds(text: str, context: str, scores: dict[str, float]) -> Kinds:
    """Return a text's kinds, given its `_scores` and the text in which an `unless` word counts."""
    kinds = {kind for kind, score in scores.items() if score >= _LEAST_SCORE}
    wording = Wording(text)
    if _any_listed_word().found_in(wording):
        wording = _harmless_phrases().without(wording)
        beside = _harmless_phrases().without(Wording(context))
        for kind, listed in _kind_words().items():
            doubted = scores.get(kind, 1) < _CLEARLY_ORDINARY
            excused = doubted or listed.unless.found_in(beside)
            if listed.sure.found_in(wording) or (
                listed.ambiguous.found_in(wording) and not excused
            ):
                kinds.add(kind)
    return frozenset(kinds)


def _scores(vectors: Floats, meanings: Meanings) -> list[dict[str, float]]:
    """Return each vector's score for each kind, from about 0 for ordinary goods to 1."""
    examples = {kind: _examples(kind) for kind in _kind_words()}
    scores = meanings.classify(vectors, list(examples.values()), _examples("ordinary"))
    return [dict(zip(examples, row, strict=True)) for row in scores.tolist()]


def _readable(text: str) -> str:
    """Return a text without the words that distract a text model: codes, and who it is for."""
    return " ".join(word for word in written_words(text) if not _DISTRACTION.fullmatch(word))


def _examples(kind: str) -> Sequence[str]:
    return list(filter(None, map(_readable, read_sections("goods")[kind].examples)))


@cache
def _kind_words() -> dict[str, _KindWords]:
    return {
        kind: _KindWords(
            WordList(listed.words), WordList(listed.ambiguous), WordList(listed.unless)
        )
        for kind, listed in read_sections("goods").items()
        if kind != "ordinary"
    }


@cache
def _harmless_phrases() -> WordList:
    return WordList(read_sections("goods")["ordinary"].words)


@cache
def _any_listed_word() -> WordList:
    """Return one list of all kinds' words, which most titles pass with a single look-up."""
    sections = read_sections("goods").values()
    return WordList(word for listed in sections for word in [*listed.words, *listed.ambiguous])
