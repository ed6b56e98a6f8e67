"""Hierarchical user interest mining as published (§3.3, Eq. 1 to 14). Depth 0 is Argo."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm

from npr_spark.products.matrices import (
    Floats,
    Indices,
    batches,
    divide_rows,
    entries,
    from_entries,
    reciprocal,
)
from npr_spark.products.mentions import Mentions
from npr_spark.products.methods.votes import Votes
from npr_spark.products.text.words import build_vocabulary, count_terms, terms, tfidf
from npr_spark.products.trees import TopicTree

_TOPICS_PER_BATCH = 512


def topic_distributions(frequencies: sparse.csr_array) -> sparse.csr_array:
    """Return G of Eq. 1 to 3 from F, terms x leaves: each term's TF-IDF, scaled to sum to 1."""
    weights = tfidf(frequencies.T.tocsr(), np.log).T.tocsr().astype(np.float32)
    return divide_rows(weights, weights.sum(axis=1))


def layer_weights(frequencies: sparse.csr_array, categories: Indices) -> Floats:
    """Return the local plus global weight of each entry, from the leaves' categories in a layer.

    Eq. 9 and 10: the category's leaves over those of them that have the term, scaled to sum to 1
    over the categories that have it. Eq. 11 and 12: all categories over those that have the term.
    """
    rows, leaves, _ = entries(frequencies)
    _, category, sizes = np.unique(categories, return_inverse=True, return_counts=True)
    pairs, pair, hits = np.unique(
        rows * len(sizes) + category[leaves], return_inverse=True, return_counts=True
    )
    term_of_pair, category_of_pair = np.divmod(pairs, len(sizes))
    local = sizes[category_of_pair] / hits
    local /= np.bincount(term_of_pair, local)[term_of_pair]
    overall = len(sizes) / np.bincount(term_of_pair)[term_of_pair]
    return np.asarray((local + overall)[pair])


def enhanced_distributions(frequencies: sparse.csr_array, layers: Indices) -> sparse.csr_array:
    """Return E of Eq. 5 to 8: G weighted by the sum over the layers, or G itself for none."""
    distributions = topic_distributions(frequencies)
    if not layers.shape[1]:
        return distributions
    rows, leaves, _ = entries(frequencies)
    weights = np.sum([layer_weights(frequencies, layer) for layer in layers.T], axis=0)
    return distributions * from_entries(rows, leaves, weights, frequencies.shape)


@dataclass(frozen=True)
class Huim:
    """Scores a topic by the cosine of two vectors over the leaves: its own and the user's."""

    terms: list[str]
    #: Terms x leaves.
    enhanced: sparse.csr_array
    #: Topics x terms, scaled so that `keywords @ enhanced`, too large to keep, has unit rows.
    keywords: sparse.csr_array

    @classmethod
    def fit(
        cls,
        tree: TopicTree,
        depth: int | None = None,
        muted: Mapping[int, Container[str]] | None = None,
    ) -> Self:
        """Fuse the first `depth` layers, or all.

        A leaf's document is its path and description. A subcategory's keywords are its path.
        `muted` has the terms that count in neither, by topic.
        """

        def read(topic: int, text: str) -> list[str]:
            return [term for term in terms(text) if term not in (muted or {}).get(topic, ())]

        paths = [read(topic, path) for topic, path in enumerate(tree.paths)]
        documents = [paths[leaf] + read(leaf, tree.descriptions[leaf]) for leaf in tree.leaves]
        vocabulary = build_vocabulary(term for document in documents for term in document)
        frequencies = count_terms(documents, vocabulary).T.tocsr()
        enhanced = enhanced_distributions(frequencies, tree.layers[tree.leaves, :depth])
        keywords = count_terms(paths, vocabulary).sign()
        slices = batches(len(tree), _TOPICS_PER_BATCH)
        lengths = [norm(keywords[batch] @ enhanced, axis=1) for batch in slices]
        return cls(list(vocabulary), enhanced, divide_rows(keywords, np.concatenate(lengths)))

    def votes(self, mentions: Mentions) -> Votes:
        """Return the rows of E for each user's unique terms, which sum to Eq. 13 (or Eq. 4)."""
        _, first = np.unique(mentions.users * len(self.terms) + mentions.terms, return_index=True)
        return Votes.cast(mentions, first, self.enhanced[mentions.terms[first]])

    def scores(self, interests: sparse.csr_array) -> Floats:
        """Return the cosine of Eq. 14."""
        products = self.keywords @ (self.enhanced @ interests.T.toarray())
        return np.asarray(products.T * reciprocal(norm(interests, axis=1))[:, None])

    def profiles(self, topics: Indices) -> sparse.csr_array:
        return self.keywords[topics] @ self.enhanced
