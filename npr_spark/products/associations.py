"""Terms that a term brings to mind: `ford` suggests `car`, and `poodle` suggests `dog`."""

from collections.abc import Container, Iterable

from scipy import sparse

from npr_spark.products.arrays import (
    divide_rows,
    entries,
    from_entries,
    row_maxima,
)
from npr_spark.products.catalog import Catalog
from npr_spark.products.lexicon import Lexicon
from npr_spark.products.meanings import Meanings
from npr_spark.products.trees import TopicTree
from npr_spark.products.words import count_terms, phrase, terms

#: Added to a term's count, so that two texts do not make a certainty.
_DOUBT = 2
_LEAST_CHANCE = 0.1


def from_company(groups: Iterable[list[str]], lexicon: Lexicon, least: int) -> sparse.csr_array:
    """Terms x terms: the chance that a group of texts with the first also has the second.

    A group is what one photo or one product says. A pair must be in `least` groups.
    """
    # A set, as an album that was tagged in bulk is one observation.
    distinct = {frozenset(lexicon.terms_of(texts)) for texts in groups}
    vocabulary = lexicon.vocabulary
    has = count_terms(list(distinct), vocabulary)
    first, second, together = entries((has.T @ has).tocsr())
    chance = together / (has.sum(axis=0)[first] + _DOUBT)
    kept = (first != second) & (together >= least) & (chance >= _LEAST_CHANCE)
    return from_entries(first[kept], second[kept], chance[kept], (len(vocabulary),) * 2)


def from_brands(brand_tree: TopicTree, names: Container[str], lexicon: Lexicon) -> sparse.csr_array:
    """Terms x terms: the words in the category and description of each brand among `names`."""
    brands = [leaf for leaf in brand_tree.leaves if phrase(brand_tree.names[leaf]) in names]
    texts = [
        f"{brand_tree.names[brand_tree.layers[brand, 0]]} {brand_tree.descriptions[brand]}"
        for brand in brands
    ]
    vocabulary = lexicon.vocabulary
    said = count_terms([lexicon.terms_of([text]) for text in texts], vocabulary)
    named = count_terms([[phrase(brand_tree.names[brand])] for brand in brands], vocabulary)
    counts = (named.T @ said).tocsr()
    return divide_rows(counts, row_maxima(counts))


def from_meanings(meanings: Meanings, lexicon: Lexicon, catalog: Catalog) -> sparse.csr_array:
    """Return terms x terms: for a word that no topic's name has, the catalog's words like it."""
    named = {term for name in catalog.tree.names for term in terms(name)}
    sold = named.union(*map(terms, catalog.sample_titles))
    single = {term: word for term, word in lexicon.spellings.items() if " " not in word}
    sources = {term: word for term, word in single.items() if term not in named}
    targets = {term: word for term, word in single.items() if term in sold}
    alike = meanings.synonyms(list(sources.values()), list(targets.values()))
    return (lexicon.select(sources).T @ alike @ lexicon.select(targets)).tocsr()
