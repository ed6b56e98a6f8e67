"""Tells from a title or a category path which sensitive kinds of goods it names, if any."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from npr_spark.core.arrays import unit_rows
from npr_spark.core.products.arrays import Floats
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.trees import Levels
from npr_spark.core.products.word_lists import Wording, WordList, read_sections
from npr_spark.core.products.words import written_words

Kinds = frozenset[str]
#: By kind.
Scores = dict[str, float]

#: The scores from which a text is of a kind by its meaning, where the kind's examples score 1.
#: A category needs more, as a mistake there costs every product below it.
_LEAST_TITLE_SCORE, _LEAST_CATEGORY_SCORE = 0.36, 0.45
#: For a text with a word such as `gun` that another word excuses.
_LEAST_SCORE_IF_EXCUSED = 0.55
#: So many of a category's titles, and this share, are a hint that the rest are of their kind.
_LEAST_TITLES, _LEAST_SHARE = 3, 0.7
#: That hint does not count for a title that scores less than this.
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


def kinds_of_titles(
    titles: Sequence[str], categories: Sequence[Levels], meanings: Meanings | None
) -> list[Kinds]:
    """Return the kinds, such as `weapons`, that each product is of by its title.

    The other titles of its category are a hint: in a `Cellar` of wines, `Reserva 2015` is one too.
    """
    scores = _title_scores(set(titles), meanings)
    alone = {title: _kinds(title, title, scores[title], _LEAST_TITLE_SCORE) for title in scores}
    products = list(zip(titles, categories, strict=True))
    sizes = Counter[Levels]()
    counts = defaultdict[Levels, Counter[str]](Counter)
    for title, category in set(products):
        # Products with no category have nothing in common.
        if category:
            sizes[category] += 1
            counts[category].update(alone[title])
    return [
        alone[title].union(
            kind
            for kind, count in counts[category].items()
            if count >= max(_LEAST_TITLES, _LEAST_SHARE * sizes[category])
            and scores[title].get(kind, 1) >= _CLEARLY_ORDINARY
            and not _is_excused(kind, title)
        )
        for title, category in products
    ]


def kinds_of_paths(paths: Collection[Levels], meanings: Meanings | None) -> dict[Levels, Kinds]:
    """Return the kinds that each path names in any of its levels."""
    topics = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
    scores: list[Scores] = [{} for _ in topics]
    if meanings:
        names = meanings.vectors([_readable(topic[-1]) for topic in topics])
        parents = meanings.vectors([_readable(topic[-2:][0]) for topic in topics])
        scores = _scores(unit_rows(names + _PARENT_WEIGHT * parents), meanings)
    kinds: dict[Levels, Kinds] = {(): frozenset()}
    for topic, score in zip(topics, scores, strict=True):
        own = _kinds(topic[-1], " ".join(topic[-2:]), score, _LEAST_CATEGORY_SCORE)
        if own and len(topic) == 1 and _is_mostly_ordinary(topic[0], meanings):
            own = frozenset()
        kinds[topic] = own | kinds[topic[:-1]]
    return {path: kinds[path] for path in paths}


def _is_mostly_ordinary(department: str, meanings: Meanings | None) -> bool:
    """Return whether a name lists mostly ordinary goods, as `Food, Drinks & Tobacco` does."""
    parts = _LIST_SEPARATOR.split(department)
    kinds = kinds_of_titles(parts, [()] * len(parts), meanings)
    return len(parts) > 1 and 2 * sum(map(bool, kinds)) < len(parts)


def _kinds(text: str, context: str, scores: Scores, least_score: float) -> Kinds:
    """Return a text's kinds by meaning and by words. An `unless` word counts in the `context`."""
    kinds = {kind for kind, score in scores.items() if score >= least_score}
    wording = Wording(text)
    if not _any_listed_word().found_in(wording):
        return frozenset(kinds)
    rest = _harmless_phrases().without(wording)
    for kind, listed in _kind_words().items():
        hinted = listed.ambiguous.found_in(rest) and not _is_excused(kind, context)
        if hinted or listed.sure.found_in(rest):
            kinds.add(kind)
            continue
        # An excused word raises the score too, as `wine` does in `wine red cardigan`.
        excused = listed.sure.found_in(wording) or listed.ambiguous.found_in(wording)
        if excused and scores.get(kind, 0) < _LEAST_SCORE_IF_EXCUSED:
            kinds.discard(kind)
    return frozenset(kinds)


def _is_excused(kind: str, text: str) -> bool:
    """Return whether a text has a word that overrules a hint that it is of a kind."""
    return _kind_words()[kind].unless.found_in(_harmless_phrases().without(Wording(text)))


def _title_scores(titles: Collection[str], meanings: Meanings | None) -> dict[str, Scores]:
    """Return each title's scores, which are empty if no text model read it."""
    if meanings is None:
        return {title: {} for title in titles}
    readable = {title: _readable(title) for title in titles}
    examples = [text for kind in _kind_words() for text in _examples(kind)]
    read = meanings.shortlist(sorted(set(readable.values()) - {""}), examples, _MOST_TITLES_READ)
    scores = dict(zip(read, _scores(meanings.vectors(read), meanings), strict=True))
    return {title: scores.get(text, {}) for title, text in readable.items()}


def _scores(vectors: Floats, meanings: Meanings) -> list[Scores]:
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
