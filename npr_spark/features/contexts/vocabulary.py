"""The words of the items' tags, title and description, which both topic contexts reduce."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Array, indicator
from npr_spark.features.contexts.context import Context

BETWEEN_WORDS = r"[^\pL\pN\pM\p{So}]+"  # letters, digits, marks and emoji make words


@dataclass(frozen=True)
class WordContext(Context):
    """The base of the contexts that read an item's text."""

    columns = ("tags", "title", "description")
    sample_size = 100_000

    terms: Array
    """The vocabulary as UTF-8, with a space between terms."""

    @cached_property
    def vocabulary(self) -> pa.Array:
        return pa.array(self.terms.tobytes().decode().split(" "))

    def occurrences(self, items: pa.Table) -> sparse.csr_array:
        """Return which items have which terms, as items × terms."""
        return _occurrences(*_words(items), self.vocabulary, len(items))


def frequent_terms(
    items: pa.Table, min_items: int, max_terms: int
) -> tuple[Array, sparse.csr_array]:
    """Return a WordContext's `terms`, and which items have each."""
    rows, words = _words(items)
    terms = pc.unique(words).sort()
    occurs = _occurrences(rows, words, terms, len(items))
    counts = occurs.sum(axis=0)
    kept = np.argsort(-counts, kind="stable")[:max_terms]
    kept = kept[counts[kept] >= min_items]
    text = " ".join(terms.take(kept).to_pylist()).encode()
    return np.frombuffer(text, dtype=np.uint8), occurs[:, kept]


def _words(items: pa.Table) -> tuple[Array, pa.Array]:
    """Return every word of the items' text, lower-cased, beside the row that it came from."""
    texts = [
        pc.binary_join(items[name], " ") if name == "tags" else items[name]
        for name in WordContext.columns_among(items.column_names)
    ]
    text = pc.binary_join_element_wise(*texts, " ", null_handling="replace")
    # Decomposed, because the composed forms of pyarrow 14 are not those of its later versions.
    split = pc.split_pattern_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKD")), BETWEEN_WORDS)
    words = pc.list_flatten(split)
    filled = pc.not_equal(words, "")
    return np.asarray(pc.list_parent_indices(split).filter(filled)), words.filter(filled)


def _occurrences(rows: Array, words: pa.Array, terms: pa.Array, items: int) -> sparse.csr_array:
    term = np.asarray(pc.index_in(words, value_set=terms).fill_null(-1))
    return indicator(rows[term >= 0], term[term >= 0], (items, len(terms)))
