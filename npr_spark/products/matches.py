"""How well each term matches each topic: by its name, by its products, and by meaning."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from npr_spark.products.arrays import divide_rows, entries, from_entries, membership
from npr_spark.products.catalog import Catalog
from npr_spark.products.lexicon import Lexicon, compound
from npr_spark.products.meanings import Meanings
from npr_spark.products.screening import terms_about
from npr_spark.products.trees import TopicTree
from npr_spark.products.word_lists import Wording, WordList, read_sections
from npr_spark.products.words import count_terms, fold, numbered, terms

_TITLE_WEIGHT = 0.25
_DESCRIPTION_WEIGHT = 0.1
#: A small catalog has too few names for IDF to show that these say nothing.
_FILLERS = frozenset(terms("accessories and equipment for goods items other products supplies"))


def match_terms(
    catalog: Catalog, lexicon: Lexicon, meanings: Meanings | None, names: Container[str]
) -> sparse.csr_array:
    """Terms x topics, from 0 to 1. A brand's words match its own products only if in `names`."""
    written = _written_matches(catalog, lexicon.vocabulary, names)
    if meanings is None or not lexicon.spellings:
        return written
    close = meanings.closeness(list(lexicon.spellings.values()), catalog.tree)
    return (written + lexicon.select(lexicon.spellings).T @ close) / 2


def without_pet_food(
    matches: sparse.csr_array, tree: TopicTree, lexicon: Lexicon, meanings: Meanings | None
) -> sparse.csr_array:
    """Return the matches less those of words for people's food with topics for pets."""
    food = map(fold, terms_about("human_food", lexicon.spellings, meanings))
    food_terms = [lexicon.vocabulary[term] for term in food if term in lexicon.vocabulary]
    term, topic, match = entries(matches)
    kept = ~(np.isin(term, food_terms) & _for_pets(tree)[topic])
    return from_entries(term[kept], topic[kept], match[kept], matches.shape)


def pet_food_terms(tree: TopicTree) -> dict[int, set[str]]:
    """Return, for each topic for pets, the listed words for people's food."""
    food = set(map(fold, read_sections("photos")["human_food"].words))
    return dict.fromkeys(np.flatnonzero(_for_pets(tree)).tolist(), food)


def _for_pets(tree: TopicTree) -> NDArray[np.bool_]:
    pet_words = WordList(read_sections("photos")["pets"].words)
    return np.array([pet_words.found_in(Wording(path)) for path in tree.paths])


def _written_matches(
    catalog: Catalog, vocabulary: Mapping[str, int], names: Container[str]
) -> sparse.csr_array:
    tree = catalog.tree
    products = membership(catalog.topics[catalog.sample], len(tree)).T.tocsr()
    mean = divide_rows(products, products.sum(axis=1))
    matches = count_terms([compound(name) for name in tree.names], vocabulary)
    # `Storm Speed Ladder` is not about storms, nor `Pink Rose Watch` about roses.
    muted = [
        {term for term in terms(brand) if term not in names} for brand in catalog.sample_brands
    ]
    in_brand = count_terms(muted, vocabulary)

    def of_products(texts: Sequence[str]) -> sparse.csr_array:
        shares = _shares(texts, vocabulary)
        return mean @ (shares - shares * in_brand)

    for match in [
        _shares(tree.names, vocabulary).power(2),
        _TITLE_WEIGHT * of_products(catalog.sample_titles),
        _DESCRIPTION_WEIGHT * of_products(catalog.sample_descriptions),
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
