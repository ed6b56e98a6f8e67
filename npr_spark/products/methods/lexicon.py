"""The terms that the default method knows, and which of them suggest each other."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

from scipy import sparse

from npr_spark.products.catalog import Catalog
from npr_spark.products.matrices import divide_rows, entries, from_entries, row_maxima
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import is_noise
from npr_spark.products.text.words import (
    build_vocabulary,
    common_spellings,
    compound_terms,
    count_terms,
    joined_term,
    known_terms,
    terms,
    written_words,
)
from npr_spark.products.trees import TopicTree

_MAX_PRODUCT_TERMS = 50_000
#: What goes with a term counts for less than what means the same.
_CO_OCCURRENCE_WEIGHT = 0.5
#: Added to a term's count, so that two texts do not make a certainty.
_COUNT_SMOOTHING = 2
_MIN_PROBABILITY = 0.1


@dataclass(frozen=True)
class Lexicon:
    """A vocabulary of terms. Every matrix that it returns is terms x terms, unless it says."""

    vocabulary: dict[str, int]
    #: The terms that are worth a text model's time, as it should read them.
    spellings: dict[str, str]
    phrases: Container[str]

    @classmethod
    def gather(
        cls,
        catalog: Catalog,
        users_words: dict[str, str],
        brand_terms: Iterable[str],
        ignored: Container[str],
    ) -> Self:
        """Return the terms of the catalog, of brands, and of `users_words`: spellings by term."""
        names = catalog.tree.names
        compounds = {t: " ".join(written_words(n)) for n in names for t in compound_terms(n)}
        spellings = compounds | users_words | common_spellings(names)
        prose = [*catalog.tree.descriptions, *catalog.sample_titles, *catalog.sample_descriptions]
        every = [*spellings, *common_spellings(prose, _MAX_PRODUCT_TERMS), *brand_terms]
        vocabulary = build_vocabulary(t for t in every if t not in ignored and not is_noise(t))
        spellings = {term: spellings[term] for term in vocabulary if term in spellings}
        return cls(vocabulary, spellings, catalog.phrases)

    def one_hot(self, terms: Iterable[str]) -> sparse.csr_array:
        """Return these terms x all terms, which moves a matrix into the whole vocabulary."""
        return count_terms([[term] for term in terms], self.vocabulary)

    def associations(
        self,
        photo_texts: Iterable[list[str]],
        catalog: Catalog,
        brand_tree: TopicTree | None,
        brand_names: Container[str],
        embeddings: Embeddings | None,
    ) -> sparse.csr_array:
        """Return how strongly each term suggests others, as `ford` does `car`, from 0 to 1."""
        related = self.co_occurrence(photo_texts, min_count=2)
        if brand_tree:
            related = related.maximum(self._brand_descriptions(brand_tree, brand_names))
        related = _CO_OCCURRENCE_WEIGHT * related
        return related.maximum(self._synonyms(embeddings, catalog)) if embeddings else related

    def co_occurrence(self, groups: Iterable[list[str]], min_count: int) -> sparse.csr_array:
        """Return the probability that a group of texts with one term also has the other.

        A group is what one photo or one product says. A pair must be in `min_count` groups.
        """
        # A set, as an album that was tagged in bulk is one observation.
        distinct = {frozenset(self._terms_of(texts)) for texts in groups}
        has = count_terms(list(distinct), self.vocabulary)
        first, second, together = entries((has.T @ has).tocsr())
        probability = together / (has.sum(axis=0)[first] + _COUNT_SMOOTHING)
        kept = (first != second) & (together >= min_count) & (probability >= _MIN_PROBABILITY)
        return from_entries(first[kept], second[kept], probability[kept], (has.shape[1],) * 2)

    def _brand_descriptions(self, tree: TopicTree, names: Container[str]) -> sparse.csr_array:
        """Link each brand among `names` to the words of its category and description."""
        brands = [leaf for leaf in tree.leaves if joined_term(tree.names[leaf]) in names]
        texts = [f"{tree.names[tree.layers[b, 0]]} {tree.descriptions[b]}" for b in brands]
        said = count_terms([self._terms_of([text]) for text in texts], self.vocabulary)
        counts = (self.one_hot(joined_term(tree.names[b]) for b in brands).T @ said).tocsr()
        return divide_rows(counts, row_maxima(counts))

    def _synonyms(self, embeddings: Embeddings, catalog: Catalog) -> sparse.csr_array:
        """Link each word that no topic's name has to the catalog's words like it."""
        named = {term for name in catalog.tree.names for term in terms(name)}
        sold = named.union(*map(terms, catalog.sample_titles))
        single = {term: word for term, word in self.spellings.items() if " " not in word}
        sources = {term: word for term, word in single.items() if term not in named}
        targets = {term: word for term, word in single.items() if term in sold}
        alike = embeddings.word_similarity(list(sources.values()), list(targets.values()))
        return (self.one_hot(sources).T @ alike @ self.one_hot(targets)).tocsr()

    def _terms_of(self, texts: Iterable[str]) -> list[str]:
        found = (known_terms(text, self.vocabulary, self.phrases) for text in texts)
        return [term for pairs in found for term, _ in pairs]
