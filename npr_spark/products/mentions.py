"""What users' photos say: the final tag list of §3.3, from tags, titles and comments alike."""

from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from npr_spark.products.columns import flat_texts
from npr_spark.products.matrices import Floats, Indices, Mask, entries, membership
from npr_spark.products.text.words import joined_term, known_terms

# The owner's own words weigh more than other people's.
TEXT_WEIGHTS = {"tags": 1.0, "title": 1.0, "comments": 0.5, "borrowed_tags": 0.5}
OWN_TEXTS = ("tags", "title", "comments")


@dataclass(frozen=True)
class Mentions:
    """One entry for each term of each photo, in order of photo."""

    users: Indices
    photos: Indices
    terms: Indices
    weights: Floats
    #: The whole tag, or the words of a title or comment, that gave the term.
    spellings: NDArray[np.object_]
    #: Whether the term is a whole tag, rather than a word among others.
    whole: Mask

    @classmethod
    def read(
        cls,
        photos: pa.Table,
        owners: Indices,
        vocabulary: Mapping[str, int],
        phrases: Container[str],
        columns: Collection[str] = TEXT_WEIGHTS,
    ) -> Self:
        """Find the terms in the photos' `columns`. `owners` numbers their users, and is sorted."""
        found = (_read_column(photos, name, vocabulary, phrases) for name in columns)
        photo, terms, weights, spellings, whole = map(np.concatenate, zip(*found, strict=True))
        # A photo's heaviest mention of a term stands for all.
        order = np.lexsort((~whole, -weights))
        _, first = np.unique((photo * len(vocabulary) + terms)[order], return_index=True)
        return cls(owners[photo], photo, terms, weights, spellings, whole).where(order[first])

    def where(self, kept: slice | Indices | Mask) -> Self:
        """Return some of the entries."""
        return type(self)(*(column[kept] for column in vars(self).values()))

    def of_users(self, first: int, count: int = 1) -> Self:
        """Return the entries of consecutive users, who are numbered from 0 again."""
        some = self.where(slice(*self.users.searchsorted([first, first + count])))
        return replace(some, users=some.users - first)


def _read_column(
    photos: pa.Table, name: str, vocabulary: Mapping[str, int], phrases: Container[str]
) -> tuple[Indices, Indices, Floats, NDArray[np.object_], Mask]:
    """Return the fields of `Mentions` after `users`. Each distinct text is parsed once."""
    rows, texts = flat_texts(photos, name)
    encoded = pc.dictionary_encode(texts)
    is_tag = name.endswith("tags")
    found = []
    for number, text in enumerate(encoded.dictionary.to_pylist() if vocabulary else []):
        for term, spelling in known_terms(text, vocabulary, phrases):
            is_whole = is_tag and term == joined_term(text)
            found.append((number, vocabulary[term], text if is_tag else spelling, is_whole))
    numbers, terms, spellings, whole = np.array(found, object).reshape(-1, 4).T
    by_distinct_text = membership(numbers.astype(np.int64), len(encoded.dictionary)).T.tocsr()
    text, entry, _ = entries(by_distinct_text[encoded.indices.to_numpy()])
    weights = np.full(len(entry), TEXT_WEIGHTS[name])
    terms, whole = terms.astype(np.int64), whole.astype(bool)
    return rows[text], terms[entry], weights, spellings[entry], whole[entry]
