"""How well each term matches each topic: by its name, by its products, and by meaning."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
from scipy import sparse

from npr_spark.products.catalog import Catalog
from npr_spark.products.matrices import (
    Mask,
    divide_rows,
    entries,
    from_entries,
    group_totals,
    membership,
)
from npr_spark.products.methods.lexicon import Lexicon
from npr_spark.products.safety.screening import terms_about
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import TokenizedText, WordList, read_sections
from npr_spark.products.text.words import (
    build_vocabulary,
    compound_terms,
    count_terms,
    stem,
    terms,
    tfidf,
)
from npr_spark.products.trees import TopicTree

_TITLE_WEIGHT = 0.25
_DESCRIPTION_WEIGHT = 0.1
#: A small catalog has too few names for IDF to show that these say nothing.
_FILLERS = frozenset(terms("accessories and equipment for goods items other products supplies"))


def match_terms(
    catalog: Catalog, lexicon: Lexicon, embeddings: Embeddings | None, names: Container[str]
) -> sparse.csr_array:
    """Return terms x topics, from 0 for no match to 1.

    A brand's words match its own products only if they are in `names`. Words for people's food
    match no topic for pets.
    """
    matches = _lexical_matches(catalog, lexicon.vocabulary, names)
    if embeddings and lexicon.spellings:
        similar = embeddings.topic_similarity(list(lexicon.spellings.values()), catalog.tree)
        matches = (matches + lexicon.one_hot(lexicon.spellings).T @ similar) / 2
    food = map(stem, terms_about("human_food", lexicon.spellings, embeddings))
    term, topic, match = entries(matches)
    kept = ~(np.isin(term, lexicon.one_hot(food).indices) & _is_for_pets(catalog.tree)[topic])
    return from_entries(term[kept], topic[kept], match[kept], matches.shape)


def pet_food_terms(tree: TopicTree) -> dict[int, set[str]]:
    """Return, for each topic for pets, the listed words for people's food."""
    food = set(map(stem, read_sections("photos")["human_food"].words))
    return dict.fromkeys(np.flatnonzero(_is_for_pets(tree)).tolist(), food)


def _is_for_pets(tree: TopicTree) -> Mask:
    pet_words = WordList(read_sections("photos")["pets"].words)
    return np.array([pet_words.found_in(TokenizedText(path)) for path in tree.paths])


def _lexical_matches(
    catalog: Catalog, vocabulary: Mapping[str, int], names: Container[str]
) -> sparse.csr_array:
    tree = catalog.tree
    products = membership(catalog.topics[catalog.sample], len(tree)).T.tocsr()
    mean = divide_rows(products, products.sum(axis=1))
    # `Storm Speed Ladder` is not about storms, nor `Pink Rose Watch` about roses.
    muted = [{t for t in terms(brand) if t not in names} for brand in catalog.sample_brands]
    in_brand = count_terms(muted, vocabulary)

    def of_products(texts: Sequence[str]) -> sparse.csr_array:
        shares = _idf_shares(texts, vocabulary)
        return mean @ (shares - shares * in_brand)

    matches = count_terms([compound_terms(name) for name in tree.names], vocabulary)
    for match in [
        _idf_shares(tree.names, vocabulary).power(2),
        _TITLE_WEIGHT * of_products(catalog.sample_titles),
        _DESCRIPTION_WEIGHT * of_products(catalog.sample_descriptions),
        _DESCRIPTION_WEIGHT * _idf_shares(tree.descriptions, vocabulary),
    ]:
        matches = matches.maximum(match)
    return matches.T.tocsr()


def _idf_shares(texts: Sequence[str], vocabulary: Mapping[str, int]) -> sparse.csr_array:
    """Return texts x terms: each term's share of its text's IDF, so `Yoga Mats` is mostly `yoga`.

    Ignored words keep their share, or `Wall Art` would be all `art`.
    """
    documents = [set(terms(text)) - _FILLERS for text in texts]
    every = build_vocabulary(term for document in documents for term in document)
    document, term, idf = entries(tfidf(count_terms(documents, every), np.log1p))
    shape = (len(texts), len(every))
    shares = from_entries(document, term, idf / group_totals(document, idf), shape)
    return shares @ count_terms([[term] for term in every], vocabulary)
