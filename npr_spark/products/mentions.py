"""What users' photos say: the final tag list of §3.3, from tags, titles and comments alike."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from npr_spark.products.arrays import Floats, Indices, spans
from npr_spark.products.columns import flat_texts, text_lists
from npr_spark.products.words import known_terms, phrase

# The owner's own words weigh more than other people's.
_WEIGHTS = {"tags": 1.0, "title": 1.0, "comments": 0.5, "borrowed_tags": 0.5}


@dataclass(frozen=True)
class Mentions:
    """One entry for each term of each photo, in order of photo."""

    users: Indices
    photos: Indices
    terms: Indices
    weights: Floats
    #: The whole tag, or the words of a title or comment, that gave the term.
    wordings: NDArray[np.object_]
    #: Whether the term is a whole tag, rather than a word among others.
    whole: NDArray[np.bool_]

    @classmethod
    def read(
        cls,
        photos: pa.Table,
        owners: Indices,
        vocabulary: Mapping[str, int],
        phrases: Container[str],
    ) -> Self:
        """`owners` numbers the user of each photo, and is sorted."""
        columns = (_read_column(photos, name, vocabulary, phrases) for name in _WEIGHTS)
        photo, terms, weights, wordings, whole = map(np.concatenate, zip(*columns, strict=True))
        order = np.lexsort((~whole, -weights))
        _, first = np.unique((photo * len(vocabulary) + terms)[order], return_index=True)
        return cls(owners[photo], photo, terms, weights, wordings, whole).where(order[first])

    def where(self, kept: slice | Indices | NDArray[np.bool_]) -> Self:
        return type(self)(*(column[kept] for column in vars(self).values()))

    def of_users(self, first: int, count: int = 1) -> Self:
        """The entries of consecutive users, who are numbered from 0 again."""
        some = self.where(slice(*self.users.searchsorted([first, first + count])))
        return replace(some, users=some.users - first)


def own_words(photos: pa.Table) -> pa.Table:
    """The photos without the tags that they borrowed."""
    return photos.select([name for name in photos.column_names if name != "borrowed_tags"])


def all_texts(photos: pa.Table) -> list[list[str]]:
    """The texts of each photo."""
    columns = zip(*(text_lists(photos, name) for name in _WEIGHTS), strict=True)
    return [list(chain.from_iterable(lists)) for lists in columns]


def distinct_texts(photos: pa.Table) -> tuple[Indices, Indices, list[str]]:
    """Return the photo of every text, its number among the distinct texts, and those texts."""
    rows, texts = zip(*(flat_texts(photos, name) for name in _WEIGHTS), strict=True)
    encoded = pc.dictionary_encode(pa.concat_arrays(texts))
    return np.concatenate(rows), encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def _read_column(
    photos: pa.Table, name: str, vocabulary: Mapping[str, int], phrases: Container[str]
) -> tuple[Indices, Indices, Floats, NDArray[np.object_], NDArray[np.bool_]]:
    """Tags repeat, so each distinct text is parsed once."""
    rows, texts = flat_texts(photos, name)
    encoded = pc.dictionary_encode(texts)
    tags = name.endswith("tags")
    found = [
        (number, vocabulary[term], text if tags else wording, tags and term == phrase(text))
        for number, text in enumerate(encoded.dictionary.to_pylist() if vocabulary else [])
        for term, wording in known_terms(text, vocabulary, phrases)
    ]
    numbers, terms, wordings, whole = np.array(found, object).reshape(-1, 4).T
    bounds = np.searchsorted(numbers.astype(np.int64), np.arange(len(encoded.dictionary) + 1))
    distinct = encoded.indices.to_numpy()
    text, entry = spans(bounds[distinct], bounds[distinct + 1])
    weights = np.full(len(entry), _WEIGHTS[name])
    return (
        rows[text],
        terms.astype(np.int64)[entry],
        weights,
        wordings[entry],
        whole.astype(bool)[entry],
    )
