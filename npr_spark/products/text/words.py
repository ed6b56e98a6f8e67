"""Text to terms: the one spelling under which tags, titles and topic names meet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy import sparse

from npr_spark.products.matrices import Floats, from_entries

_LONGEST_PHRASE = 4

# Marks that writers may leave out: Latin and Greek accents, and Hebrew and Arabic vowel points.
_OPTIONAL = re.compile(
    r"(?<=[a-z\u00df-\u024f\u0370-\u03ff])[\u0300-\u036f]+"
    r"|[\u05b0-\u05bc\u05c1\u05c2\u064b-\u0652]"
    r"|[\u200c\u200d\ufe00-\ufe0f]"  # joiners and glyph variants
    r"|['\u2019]s\b"
)
_POSSESSIVE = re.compile(r"['\u2019]s\b")
# `\w` lacks the marks that other scripts spell with, such as Devanagari's vowels.
_MARKS = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c) in ("Mn", "Mc"))
_WORD = re.compile(rf"[^\W_]+(?:[{_MARKS}]+[^\W_]*)*")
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
    """Return lower-case words without optional accents."""
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).lower())
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def written_words(text: str) -> list[str]:
    """Return lower-case words with their accents, by which a text model tells words apart."""
    return _WORD.findall(_POSSESSIVE.sub("", unicodedata.normalize("NFKC", text).lower()))


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    """Return the term for a word, the same for its English singular and plural."""
    for ending, folded in _ENDINGS:
        word = ending.sub(folded, word)
    return word


def terms(text: str) -> list[str]:
    """Return the term of each of a text's words."""
    return [stem(word) for word in words(text)]


def joined_term(text: str) -> str:
    """Return the one term for a whole name, run together as Flickr writes it: `icecream`."""
    return stem("".join(words(text)))


def compound_terms(name: str) -> list[str]:
    """Return the joined term of a name of a few words, such as `Mountain Bikes`, or no term."""
    return [joined_term(name)] if 1 < len(words(name)) <= _LONGEST_PHRASE else []


def spaced_phrase(text: str) -> str:
    """Return a name with its word breaks kept, and its plural folded: `hot dog`."""
    return _spaced(words(text))


def phrases_among(names: Iterable[str]) -> set[str]:
    """Return the spaced phrases of the names that have a few words."""
    return {name for name in map(spaced_phrase, names) if 0 < name.count(" ") < _LONGEST_PHRASE}


def known_terms(
    text: str, vocabulary: Container[str], phrases: Container[str]
) -> Iterator[tuple[str, str]]:
    """Yield each known term of a text with its spelling. The longest wins: a hot dog is no dog.

    Words join only as one of the spaced `phrases`, or `me at` would be `meat`.
    """
    rest = words(text)
    start = 0
    while start < len(rest):
        for end in range(min(start + _LONGEST_PHRASE, len(rest)), start, -1):
            run = rest[start:end]
            if len(run) > 1 and _spaced(run) not in phrases:
                continue
            if (term := stem("".join(run))) in vocabulary:
                yield term, " ".join(run)
                break
        start = end


def build_vocabulary(terms: Iterable[str]) -> dict[str, int]:
    """Return a number for each distinct term, in alphabetical order."""
    return {term: number for number, term in enumerate(sorted(set(terms)))}


def count_terms(
    documents: Sequence[Iterable[str]], vocabulary: Mapping[str, int]
) -> sparse.csr_array:
    """Return documents x terms, counting the terms that the vocabulary has."""
    known = [[vocabulary[term] for term in terms if term in vocabulary] for terms in documents]
    rows = np.repeat(np.arange(len(known)), [len(columns) for columns in known])
    columns = np.fromiter(chain.from_iterable(known), np.int64)
    return from_entries(rows, columns, 1, (len(known), len(vocabulary)))


def tfidf(counts: sparse.csr_array, log: Callable[[Floats], Floats]) -> sparse.csr_array:
    """Return documents x terms, weighted by `log(N / df)`. Scikit-learn's IDF always adds 1."""
    idf = log(counts.shape[0] / np.maximum(counts.sign().sum(axis=0, dtype=np.float64), 1))
    return (counts * idf).tocsr()


def common_spellings(texts: Iterable[str], count: int | None = None) -> dict[str, str]:
    """Return the commonest spelling of each term, among the `count` most frequent words."""
    frequencies = Counter(word for text in texts for word in set(written_words(text)))
    spellings: dict[str, str] = {}
    for word in sorted(frequencies, key=lambda word: (-frequencies[word], word))[:count]:
        spellings.setdefault(joined_term(word), word)
    return spellings


def leading_phrases(text: str) -> list[str]:
    """Return the spaced phrases of a text's first four, three, two and one words."""
    first = words(text)[:_LONGEST_PHRASE]
    return [_spaced(first[:count]) for count in range(len(first), 0, -1)]


def _spaced(run: list[str]) -> str:
    return " ".join([*run[:-1], *map(stem, run[-1:])])
