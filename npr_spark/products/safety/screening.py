"""Reads users' photos before any method does: which are no evidence, and which show children."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.products.columns import flat_texts
from npr_spark.products.matrices import Floats, Indices, Mask
from npr_spark.products.mentions import TEXT_WEIGHTS, Mentions
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import (
    ENGLISH_TERMS,
    TokenizedText,
    WordList,
    is_noise,
    read_sections,
)
from npr_spark.products.text.words import stem, terms

#: A word is of a kind by its meaning from this score on, where the kind's examples score 1.
_MIN_SCORE = 0.5
#: A user writes another language if less than this share of their words is known.
_MIN_KNOWN_SHARE = 0.25
_MIN_TOPIC_SCORE, _MIN_INHERITED_SHARE = 0.1, 0.75


class PhotoFlags(NamedTuple):
    """What a screen found in some users' photos."""

    #: By photo: whether it is about illness, death or religion.
    sensitive: Mask
    #: By user: whether any photo has a word about children.
    with_children: Mask
    #: By user: whether they write neither English nor the catalog's language.
    foreign: Mask
    #: By user: how many words they wrote, not counting cameras, places and numbers.
    word_counts: Floats
    #: By term: the photos on which another word gives it a sense that nothing is sold in.
    in_other_sense: dict[str, list[int]]

    def of_users(self, first: int, count: int) -> Self:
        """Return the flags of consecutive users, who are numbered from 0 again."""
        users = slice(first, first + count)
        return self._replace(
            with_children=self.with_children[users],
            foreign=self.foreign[users],
            word_counts=self.word_counts[users],
        )


@dataclass(frozen=True)
class PhotoScreen:
    """What counts as evidence. A model stores its own words, as it answers with no text model."""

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
    #: A topic that scores less than this gives no products.
    min_score: float = _MIN_TOPIC_SCORE
    #: A topic with no votes of its own needs this share of the user's best score: that golf is a
    #: sport too is no reason to list it for a swimmer.
    min_inherited_share: float = _MIN_INHERITED_SHARE

    @classmethod
    def fit(
        cls,
        spellings: Mapping[str, str],
        catalog_terms: Iterable[str],
        embeddings: Embeddings | None,
    ) -> Self:
        """Take the listed words, and the terms among `spellings` that mean the same."""
        sections = read_sections("photos")
        false_friends = {stem(word) for word in sections["false_friends"].words}
        others = {term: word for term, word in spellings.items() if term not in false_friends}
        english = (stem(word) for word in sections["ordinary"].examples)
        return cls(
            sensitive=terms_about("sensitive", others, embeddings),
            children=terms_about("children", spellings, embeddings),
            false_friends=sorted(false_friends),
            known=sorted({*catalog_terms, *ENGLISH_TERMS, *english}),
            people=sorted({*map(stem, terms_about("people", spellings, embeddings))}),
            other_senses=[terms(pair) for pair in sections["other_senses"].words],
        )

    def read(self, photos: pa.Table, owners: Indices, user_count: int) -> PhotoFlags:
        """Screen photos by all of their words, borrowed tags too. `owners` numbers their users."""
        by_column, values = zip(*(flat_texts(photos, name) for name in TEXT_WEIGHTS), strict=True)
        # Tags repeat, so each distinct text is read once.
        rows, encoded = np.concatenate(by_column), pc.dictionary_encode(pa.concat_arrays(values))
        numbers, texts = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
        facts = np.array([self._describe(text) for text in texts], np.int64).reshape(-1, 4)
        sensitive, children, known, informative = facts[numbers].T

        def by_user(counts: Indices) -> Floats:
            return np.bincount(owners[rows], counts, user_count).astype(np.float64)

        return PhotoFlags(
            sensitive=np.bincount(rows, sensitive, len(photos)) > 0,
            with_children=by_user(children) > 0,
            foreign=by_user(known) < _MIN_KNOWN_SHARE * by_user(informative),
            word_counts=by_user(informative),
            in_other_sense=self._in_other_sense(rows, numbers, texts),
        )

    def sensitive_photos(self, photos: pa.Table) -> Mask:
        """Return whether each photo is about illness, death or religion."""
        return self.read(photos, np.zeros(len(photos), np.int64), 1).sensitive

    def is_sensitive(self, text: str) -> bool:
        """Return whether a text is about illness, death or religion."""
        return self._describe(text)[0]

    def usable(
        self, mentions: Mentions, vocabulary: Mapping[str, int], flags: PhotoFlags
    ) -> Mentions:
        """Return the mentions that are evidence: on no sensitive photo, and of no misread word."""

        def of_terms(listed: Iterable[str]) -> Mask:
            return np.isin(mentions.terms, [vocabulary.get(term, -1) for term in listed])

        unusable = flags.sensitive[mentions.photos] | of_terms(self.people)
        unusable |= of_terms(self.false_friends) & flags.foreign[mentions.users]
        for term, photos in flags.in_other_sense.items():
            unusable |= of_terms([term]) & np.isin(mentions.photos, photos)
        return mentions.where(~unusable)

    def _in_other_sense(
        self, rows: Indices, numbers: Indices, texts: Sequence[str]
    ) -> dict[str, list[int]]:
        """Return, by term, the photos with a cue to its other sense."""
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

    def _describe(self, text: str) -> tuple[bool, bool, int, int]:
        """Return whether a text is sensitive and about children, and two counts of its words.

        They count the known words, and all words that tell the writer's language.
        """
        tokens = TokenizedText(text)
        sensitive, children, false_friends, known = self._lookups
        informative = [
            term
            for term in map(stem, tokens.words)
            if term not in false_friends and (term in ENGLISH_TERMS or not is_noise(term))
        ]
        known_words = sum(term in known for term in informative)
        return sensitive.found_in(tokens), children.found_in(tokens), known_words, len(informative)

    @cached_property
    def _lookups(self) -> tuple[WordList, WordList, Container[str], Container[str]]:
        sensitive, children = WordList(self.sensitive), WordList(self.children)
        return sensitive, children, set(self.false_friends), set(self.known)


def terms_about(
    kind: str, spellings: Mapping[str, str], embeddings: Embeddings | None
) -> list[str]:
    """Return the words of a section of `photos.toml`, and the terms that are like its examples."""
    sections = read_sections("photos")
    listed, examples = sections[kind].words, sections[kind].examples
    if embeddings is None:
        return listed
    ordinary = [word for word in sections["ordinary"].examples if word not in examples]
    written = list(spellings.values())
    vectors = embeddings.word_vectors(written)
    scores = embeddings.classifier([examples], ordinary).scores(written, vectors)[:, 0]
    return [*listed, *compress(spellings, (scores >= _MIN_SCORE) & vectors.any(axis=1))]
