"""The terms that the default method knows, and how each is written."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from npr_spark.products.arrays import membership
from npr_spark.products.catalog import Catalog
from npr_spark.products.stop_words import is_noise
from npr_spark.products.words import (
    LONGEST_PHRASE,
    known_terms,
    numbered,
    phrase,
    words,
    written_words,
)

_MOST_PRODUCT_TERMS = 50_000


@dataclass(frozen=True)
class Lexicon:
    vocabulary: dict[str, int]
    #: The terms that are worth a text model's time, as it should read them.
    spellings: dict[str, str]
    phrases: Container[str]

    @classmethod
    def gather(
        cls,
        catalog: Catalog,
        users_words: dict[str, str],
        brand_terms: Iterable[str],
        ignored: Container[str],
    ) -> Self:
        """Return the terms of the catalog, of brands, and of `users_words`: spellings by term."""
        tree = catalog.tree
        spellings = {
            **{
                term: " ".join(written_words(name))
                for name in tree.names
                for term in compound(name)
            },
            **users_words,
            **spell(tree.names),
        }
        prose = [*tree.descriptions, *catalog.sample_titles, *catalog.sample_descriptions]
        every = [*spellings, *spell(prose, most=_MOST_PRODUCT_TERMS), *brand_terms]
        vocabulary = numbered(term for term in every if term not in ignored and not is_noise(term))
        spellings = {term: spellings[term] for term in vocabulary if term in spellings}
        return cls(vocabulary, spellings, catalog.phrases)

    def terms_of(self, texts: Iterable[str]) -> list[str]:
        found = (known_terms(text, self.vocabulary, self.phrases) for text in texts)
        return [term for pairs in found for term, _ in pairs]

    def select(self, terms: Iterable[str]) -> sparse.csr_array:
        """These terms x all terms, to move a matrix over some terms into the whole vocabulary."""
        numbers = np.array([self.vocabulary[term] for term in terms], np.int64)
        return membership(numbers, len(self.vocabulary))


def compound(name: str) -> list[str]:
    """The one term for a name of a few words, such as `Mountain Bikes`; none for other names."""
    return [phrase(name)] if 1 < len(words(name)) <= LONGEST_PHRASE else []


def spell(texts: Iterable[str], most: int | None = None) -> dict[str, str]:
    """Return the `most` frequent terms, each with its commonest spelling."""
    counts = Counter(word for text in texts for word in set(written_words(text)))
    spellings: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word))[:most]:
        spellings.setdefault(phrase(word), word)
    return spellings
