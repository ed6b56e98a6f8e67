"""Gives every product a topic: its category, or else the topic that its text fits best."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from npr_spark.products.arrays import Floats, Indices
from npr_spark.products.categories import shared_levels
from npr_spark.products.meanings import Meanings
from npr_spark.products.stop_words import is_noise
from npr_spark.products.trees import Levels, TopicTree, join_path, split_path
from npr_spark.products.words import terms, words

_TITLES_PER_CATEGORY = 20
_DESCRIPTION_WEIGHT = 0.5
_MEANING_WEIGHT, _UNRELATED_PATHS = 10, 0.5
_LEAST_FIT = 0.2
_CELLS_AT_ONCE = 1 << 23


def place_products(
    taxonomy: TopicTree | None,
    paths: Sequence[Levels],
    titles: Sequence[str],
    meanings: Meanings | None,
) -> tuple[TopicTree, Indices]:
    """The topic of each product, in the taxonomy or, given none, in a tree of the categories.

    Products that fit nowhere keep their own category, or the last two words of their title, as
    a new topic. So the tree that comes back may be larger than the taxonomy.
    """
    tree = taxonomy or TopicTree.from_rows((join_path(path), None) for path in set(paths))
    known = {path for path in set(paths) if tree.find(path) is not None}
    # The products of one unknown category move together; those with none move title by title.
    groups = [(path, "" if path else title) for path, title in zip(paths, titles, strict=True)]
    strays: dict[tuple[Levels, str], list[str]] = defaultdict(list)
    for group, title in zip(groups, titles, strict=True):
        if group[0] not in known and len(strays[group]) < _TITLES_PER_CATEGORY:
            strays[group].append(title)

    homes = {(path, ""): path for path in known}
    fits = _best_fits(tree, [path for path, _ in strays], list(strays.values()), meanings)
    new_paths = set()
    for (path, title), topic in zip(strays, fits, strict=True):
        if topic is None:
            homes[path, title] = path or (" ".join(words(title)[-2:]).title() or "Other",)
            new_paths.add(join_path(homes[path, title]))
        else:
            homes[path, title] = split_path(tree.paths[topic])
    if new_paths:
        tree = TopicTree.from_rows([*tree.rows(), *((path, None) for path in new_paths)])
    topics = {home: tree.find(home) for home in set(homes.values())}
    return tree, np.array([topics[homes[group]] for group in groups], np.int64)


def product_paths(
    taxonomy: TopicTree | None,
    categories: Sequence[str],
    titles: Sequence[str],
    brands: Sequence[str],
) -> list[Levels]:
    """Return each product's category, without the levels that name the product or its brand."""
    paths = {category: split_path(category) for category in set(categories)}
    exact = {text for text, path in paths.items() if taxonomy and taxonomy.find(path) is not None}
    return [
        paths[category] if category in exact else shared_levels(paths[category], title, brand)
        for category, title, brand in zip(categories, titles, brands, strict=True)
    ]


def _best_fits(
    tree: TopicTree, paths: list[Levels], titles: list[list[str]], meanings: Meanings | None
) -> list[int | None]:
    """By TF-IDF, in which the last level counts once more, plus the likeness of the paths."""
    documents = [f"{path} {text}" for path, text in tree.rows()]
    if not paths or not any(map(_telling_terms, documents)):
        return [None] * len(paths)
    vectorizer = TfidfVectorizer(analyzer=_telling_terms, dtype=np.float32).fit(documents)

    def vectors(texts: Iterable[str]) -> sparse.csr_matrix:
        return vectorizer.transform(texts)

    topics = vectors(tree.names) + vectors(tree.paths)
    topics = (topics + _DESCRIPTION_WEIGHT * vectors(tree.descriptions)).T.tocsr()
    strays = vectors(map(" ".join, titles)) + vectors(map(join_path, paths))
    strays += vectors(join_path(path[-1:]) for path in paths)
    topic_meanings = meanings.topic_vectors(tree) if meanings and any(paths) else None
    step = max(1, _CELLS_AT_ONCE // len(tree))
    best: list[int | None] = []
    for start in range(0, len(paths), step):
        fits = (strays[start : start + step] @ topics).toarray()
        if meanings and topic_meanings is not None and any(block := paths[start : start + step]):
            cosines = _path_vectors(block, meanings) @ topic_meanings.T
            fits += _MEANING_WEIGHT * np.maximum(cosines - _UNRELATED_PATHS, 0)
        best += [int(row.argmax()) if row.max() >= _LEAST_FIT else None for row in fits]
    return best


def _path_vectors(paths: list[Levels], meanings: Meanings) -> Floats:
    """Zero for an empty path."""
    tree = TopicTree.from_rows((join_path(path), None) for path in paths)
    vectors = meanings.topic_vectors(tree)
    return np.array([vectors[tree.find(path)] if path else 0 * vectors[0] for path in paths])


def _telling_terms(text: str) -> list[str]:
    return [term for term in terms(text) if not is_noise(term)]
