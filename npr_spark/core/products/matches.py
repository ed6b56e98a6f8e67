"""How well each term matches each topic: by its name, by its products, and by meaning."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from npr_spark.core.products.arrays import divide_rows, entries, from_entries, membership
from npr_spark.core.products.catalog import Catalog
from npr_spark.core.products.lexicon import Lexicon, compound
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.words import count_terms, numbered, terms

_TITLE_WEIGHT = 0.25
_DESCRIPTION_WEIGHT = 0.1
#: A small catalog has too few names for IDF to show that these say nothing.
_FILLERS = frozenset(terms("accessories and equipment for goods items other products supplies"))


def match_terms(catalog: Catalog, lexicon: Lexicon, meanings: Meanings | None) -> sparse.csr_array:
    """Terms x topics, from 0 to 1."""
    written = _written_matches(catalog, lexicon.vocabulary)
    if meanings is None or not lexicon.spellings:
        return written
    close = meanings.closeness(list(lexicon.spellings.values()), catalog.tree)
    return (written + lexicon.select(lexicon.spellings).T @ close) / 2


def _written_matches(catalog: Catalog, vocabulary: Mapping[str, int]) -> sparse.csr_array:
    tree = catalog.tree
    products = membership(catalog.topics[catalog.sample], len(tree)).T.tocsr()
    mean = divide_rows(products, products.sum(axis=1))
    matches = count_terms([compound(name) for name in tree.names], vocabulary)
    for match in [
        _shares(tree.names, vocabulary).power(2),
        _TITLE_WEIGHT * mean @ _shares(catalog.sample_titles, vocabulary),
        _DESCRIPTION_WEIGHT * mean @ _shares(catalog.sample_descriptions, vocabulary),
        _DESCRIPTION_WEIGHT * _shares(tree.descriptions, vocabulary),
    ]:
        matches = matches.maximum(match)
    return matches.T.tocsr()


def _shares(texts: Sequence[str], vocabulary: Mapping[str, int]) -> sparse.csr_array:
    """Texts x terms: each term's share of its text's IDF, so `Yoga Mats` is mostly `yoga`.

    Ignored words keep their share, or `Wall Art` would be all `art`.
    """
    documents = [set(terms(text)) - _FILLERS for text in texts]
    every = numbered(term for document in documents for term in document)
    rows, columns, _ = entries(count_terms(documents, every))
    idf = np.log1p(len(texts) / np.bincount(columns)[columns])
    shares = from_entries(
        rows, columns, idf / np.bincount(rows, idf)[rows], (len(texts), len(every))
    )
    return shares @ count_terms([[term] for term in every], vocabulary)
