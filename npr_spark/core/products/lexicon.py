"""The terms that the default method knows, and how each is written."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from npr_spark.core.products.arrays import membership
from npr_spark.core.products.catalog import Catalog
from npr_spark.core.products.stop_words import is_noise
from npr_spark.core.products.words import LONGEST_PHRASE, fold, known_terms, numbered, phrase, words

_MOST_TAGS = 20_000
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
        photos: Iterable[str],
        brand_terms: Iterable[str],
        model_spellings: dict[str, str],
        ignored: Container[str],
    ) -> Self:
        tree = catalog.tree
        spellings = {
            **{term: " ".join(words(name)) for name in tree.names for term in compound(name)},
            **spell(photos, least=2, most=_MOST_TAGS),
            **spell(tree.names),
            **model_spellings,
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


def spell(texts: Iterable[str], least: int = 1, most: int | None = None) -> dict[str, str]:
    """The `most` frequent terms that are in `least` texts, each with its commonest spelling."""
    counts = Counter(word for text in texts for word in set(words(text)))
    spellings: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word))[:most]:
        if counts[word] >= least:
            spellings.setdefault(fold(word), word)
    return spellings
