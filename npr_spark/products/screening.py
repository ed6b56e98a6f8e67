"""Reads users' photos before any method does: which are no evidence, and which show children."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from npr_spark.products.arrays import Indices
from npr_spark.products.meanings import Meanings
from npr_spark.products.mentions import Mentions, distinct_texts
from npr_spark.products.stop_words import ENGLISH_TERMS, is_noise
from npr_spark.products.word_lists import Wording, WordList, read_sections
from npr_spark.products.words import fold, terms

#: A word is of a kind by its meaning from this score on, where the kind's examples score 1.
_LEAST_SCORE = 0.5
#: A user writes another language if less than this share of their words is known.
_LEAST_KNOWN_SHARE = 0.25


class Screened(NamedTuple):
    #: By photo: whether it is about illness, death or religion.
    sensitive: NDArray[np.bool_]
    #: By user: whether any photo has a word about children.
    with_children: NDArray[np.bool_]
    #: By user: whether they write neither English nor the catalog's language.
    foreign: NDArray[np.bool_]
    #: By user: how many words they wrote, not counting cameras, places and numbers.
    word_counts: NDArray[np.float64]
    #: By term: the photos on which another word gives it a sense that nothing is sold in.
    in_other_sense: dict[str, list[int]]

    def of_users(self, first: int, count: int) -> Self:
        users = slice(first, first + count)
        return self._replace(
            with_children=self.with_children[users],
            foreign=self.foreign[users],
            word_counts=self.word_counts[users],
        )


@dataclass(frozen=True)
class Screen:
    """The words that a model looks for. It keeps its own, as it answers with no text model."""

    #: Entries of a `WordList`.
    sensitive: list[str]
    children: list[str]
    #: Terms that count only for users who are not foreign: `gift` is poison in German.
    false_friends: list[str]
    #: Terms of English and of the catalog.
    known: list[str]
    #: Terms that never count: who is in a photo says nothing of what its owner would buy.
    people: list[str]
    #: Pairs of terms, of which the second does not count on a photo that has the first.
    other_senses: list[list[str]]

    @classmethod
    def fit(
        cls, spellings: Mapping[str, str], catalog_terms: Iterable[str], meanings: Meanings | None
    ) -> Self:
        """Take the listed words, and the terms among `spellings` that mean the same."""
        sections = read_sections("photos")
        false_friends = {fold(word) for word in sections["false_friends"].words}
        others = {term: word for term, word in spellings.items() if term not in false_friends}
        english = (fold(word) for word in sections["ordinary"].examples)
        return cls(
            sensitive=terms_about("sensitive", others, meanings),
            children=terms_about("children", spellings, meanings),
            false_friends=sorted(false_friends),
            known=sorted({*catalog_terms, *ENGLISH_TERMS, *english}),
            people=sorted({*map(fold, terms_about("people", spellings, meanings))}),
            other_senses=[terms(pair) for pair in sections["other_senses"].words],
        )

    def read(self, photos: pa.Table, owners: Indices, user_count: int) -> Screened:
        """Screen photos by all of their words, borrowed tags too. `owners` numbers their users."""
        rows, numbers, texts = distinct_texts(photos)
        facts = np.array([self._facts(text) for text in texts], np.int64).reshape(-1, 4)
        sensitive, children, known, telling = facts[numbers].T

        def by_user(counts: Indices) -> NDArray[np.float64]:
            return np.bincount(owners[rows], counts, user_count).astype(np.float64)

        return Screened(
            sensitive=np.bincount(rows, sensitive, len(photos)) > 0,
            with_children=by_user(children) > 0,
            foreign=by_user(known) < _LEAST_KNOWN_SHARE * by_user(telling),
            word_counts=by_user(telling),
            in_other_sense=self._in_other_sense(rows, numbers, texts),
        )

    def sensitive_photos(self, photos: pa.Table) -> NDArray[np.bool_]:
        """Return whether each photo is about illness, death or religion."""
        return self.read(photos, np.zeros(len(photos), np.int64), 1).sensitive

    def is_sensitive(self, text: str) -> bool:
        return self._facts(text)[0]

    def usable(
        self, mentions: Mentions, vocabulary: Mapping[str, int], screened: Screened
    ) -> Mentions:
        """Return the mentions that are evidence: on no sensitive photo, and of no misread word."""

        def of_terms(listed: Iterable[str]) -> NDArray[np.bool_]:
            return np.isin(mentions.terms, [vocabulary.get(term, -1) for term in listed])

        unusable = screened.sensitive[mentions.photos] | of_terms(self.people)
        unusable |= of_terms(self.false_friends) & screened.foreign[mentions.users]
        for term, photos in screened.in_other_sense.items():
            unusable |= of_terms([term]) & np.isin(mentions.photos, photos)
        return mentions.where(~unusable)

    def _in_other_sense(
        self, rows: Indices, numbers: Indices, texts: Sequence[str]
    ) -> dict[str, list[int]]:
        """Return, by term, the photos with a cue to its other sense. See `distinct_texts`."""
        cues = {cue for cue, _ in self.other_senses}
        texts_with = defaultdict[str, list[int]](list)
        for number, text in enumerate(texts):
            for cue in cues.intersection(terms(text)):
                texts_with[cue].append(number)
        photos = defaultdict[str, list[int]](list)
        for cue, term in self.other_senses:
            if cue in texts_with:
                photos[term].extend(rows[np.isin(numbers, texts_with[cue])])
        return photos

    def _facts(self, text: str) -> tuple[bool, bool, int, int]:
        """Return whether a text is sensitive and about children, and two counts of its words.

        They count the known words, and all words that tell the writer's language.
        """
        wording = Wording(text)
        sensitive, children, false_friends, known = self._lookups
        telling = [
            term
            for term in map(fold, wording.words)
            if term not in false_friends and (term in ENGLISH_TERMS or not is_noise(term))
        ]
        known_count = sum(term in known for term in telling)
        return sensitive.found_in(wording), children.found_in(wording), known_count, len(telling)

    @cached_property
    def _lookups(self) -> tuple[WordList, WordList, Container[str], Container[str]]:
        return (
            WordList(self.sensitive),
            WordList(self.children),
            set(self.false_friends),
            set(self.known),
        )


def terms_about(kind: str, spellings: Mapping[str, str], meanings: Meanings | None) -> list[str]:
    """Return the words of a section of `photos.toml`, and the terms that are like its examples."""
    sections = read_sections("photos")
    listed, examples = sections[kind].words, sections[kind].examples
    if meanings is None:
        return listed
    ordinary = [word for word in sections["ordinary"].examples if word not in examples]
    written = list(spellings.values())
    vectors = meanings.word_vectors(written)
    scores = meanings.classifier([examples], ordinary).scores(written, vectors)[:, 0]
    return [*listed, *compress(spellings, (scores >= _LEAST_SCORE) & vectors.any(axis=1))]
