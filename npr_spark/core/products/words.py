"""Text to terms: the one spelling under which tags, titles and topic names meet."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy import sparse

from npr_spark.core.products.arrays import from_entries

LONGEST_PHRASE = 4

_ACCENT_OR_POSSESSIVE = re.compile(r"[\u0300-\u036f]|['\u2019]s\b")
_WORD = re.compile(r"[^\W_]+")
# Singular and plural need only agree: "cookie" and "cookies" both become "cooky".
_ENDINGS = [
    (re.compile(ending), folded)
    for ending, folded in [
        (r"(?<=..)ies?$", "y"),
        (r"(?<=.ch|.sh|.ss|..x|..o)es?$", ""),
        (r"(?<=..[^su])s$", ""),
    ]
]


def words(text: str) -> list[str]:
    """Lower-case words without accents."""
    return _WORD.findall(_ACCENT_OR_POSSESSIVE.sub("", unicodedata.normalize("NFKD", text).lower()))


@lru_cache(maxsize=1 << 17)
def fold(word: str) -> str:
    """The term for a word, the same for its English singular and plural."""
    for ending, folded in _ENDINGS:
        word = ending.sub(folded, word)
    return word


def terms(text: str) -> list[str]:
    return [fold(word) for word in words(text)]


def phrase(text: str) -> str:
    """The one term for a whole name, run together as Flickr writes it: `icecream`."""
    return fold("".join(words(text)))


def known_terms(text: str, vocabulary: Container[str]) -> Iterator[tuple[str, str]]:
    """Each known term of a text with its wording. The longest phrase wins: a hot dog is no dog."""
    rest = words(text)
    start = 0
    while start < len(rest):
        for end in range(min(start + LONGEST_PHRASE, len(rest)), start, -1):
            if (term := fold("".join(rest[start:end]))) in vocabulary:
                yield term, " ".join(rest[start:end])
                break
        start = end


def numbered(terms: Iterable[str]) -> dict[str, int]:
    """A vocabulary: the distinct terms, numbered in alphabetical order."""
    return {term: number for number, term in enumerate(sorted(set(terms)))}


def count_terms(
    documents: Sequence[Iterable[str]], vocabulary: Mapping[str, int]
) -> sparse.csr_array:
    """Documents x terms, counting the terms that the vocabulary has."""
    known = [[vocabulary[term] for term in terms if term in vocabulary] for terms in documents]
    rows = np.repeat(np.arange(len(known)), [len(columns) for columns in known])
    columns = np.fromiter(chain.from_iterable(known), np.int64)
    return from_entries(rows, columns, 1, (len(known), len(vocabulary)))


def leading_phrases(text: str) -> list[str]:
    """The terms for a text's first four, three, two and one words."""
    first = words(text)[:LONGEST_PHRASE]
    return [fold("".join(first[:count])) for count in range(len(first), 0, -1)]
