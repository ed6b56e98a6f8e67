"""Gives every product a topic: its category, or else the topic that its text fits best."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from npr_spark.category_paths import Levels, join_path, split_path
from npr_spark.products.matrices import Floats, Indices, batches
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import is_noise
from npr_spark.products.text.words import terms, words
from npr_spark.products.trees import TopicTree

_TITLES_PER_CATEGORY = 20
_DESCRIPTION_WEIGHT = 0.5
_EMBEDDING_WEIGHT, _UNRELATED_COSINE = 10, 0.5
_MIN_FIT = 0.2
_CELLS_PER_BATCH = 1 << 23


def place_products(
    taxonomy: TopicTree | None,
    paths: Sequence[Levels],
    titles: Sequence[str],
    embeddings: Embeddings | None,
) -> tuple[TopicTree, Indices]:
    """Return a tree and each product's topic in it: the taxonomy, or else a tree of the `paths`.

    Products that fit nowhere keep their own category, or the last two words of their title, as
    a new topic. So the tree that comes back may be larger than the taxonomy.
    """
    tree = taxonomy or TopicTree().with_paths(map(join_path, set(paths)))
    known = {path for path in set(paths) if tree.find(path) is not None}
    # The products of one unknown category move together; those with none move title by title.
    groups = [(path, "" if path else title) for path, title in zip(paths, titles, strict=True)]
    unplaced: dict[tuple[Levels, str], list[str]] = defaultdict(list)
    for group, title in zip(groups, titles, strict=True):
        if group[0] not in known and len(unplaced[group]) < _TITLES_PER_CATEGORY:
            unplaced[group].append(title)

    homes = {(path, ""): path for path in known}
    fits = _best_fits(tree, [path for path, _ in unplaced], list(unplaced.values()), embeddings)
    new_paths = set()
    for (path, title), topic in zip(unplaced, fits, strict=True):
        if topic is None:
            homes[path, title] = path or (" ".join(words(title)[-2:]).title() or "Other",)
            new_paths.add(join_path(homes[path, title]))
        else:
            homes[path, title] = tree.levels[topic]
    if new_paths:
        tree = tree.with_paths(new_paths)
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


def shared_levels(levels: Levels, title: str, brand: str) -> Levels:
    """Return `Shoes` for `Shoes > Acme Shoes > Acme Runner (Red)`, given the Acme Runner."""
    title, brand = " ".join(title.casefold().split()), brand.casefold()
    if levels and _is_title(levels[-1].casefold(), title):
        levels = levels[:-1]
    if len(levels) > 1 and _is_brand(levels[-1].casefold(), levels[-2].casefold(), title, brand):
        levels = levels[:-1]
    return levels


def _is_title(level: str, title: str) -> bool:
    """Return whether a level is the title, perhaps with a variant in brackets, or cut short."""
    if level.endswith("..."):
        start = level.removesuffix("...").rstrip()
        return title.startswith(start) or start.startswith(title)
    return level == title or level.startswith(f"{title} (")


def _is_brand(level: str, parent: str, title: str, brand: str) -> bool:
    """Return whether a level is the brand, or its parent after the brand or the title's start."""
    maker = level.removesuffix(f" {parent}")
    return maker == brand or (maker != level and f"{title} ".startswith(f"{maker} "))


def _best_fits(
    tree: TopicTree, paths: list[Levels], titles: list[list[str]], embeddings: Embeddings | None
) -> list[int | None]:
    """Return the best topic of each path and its titles, or None, by TF-IDF and embeddings."""
    documents = [f"{path} {text}" for path, text in tree.rows()]
    if not paths or not any(map(_content_terms, documents)):
        return [None] * len(paths)
    vectors = TfidfVectorizer(analyzer=_content_terms, dtype=np.float32).fit(documents).transform
    topics = vectors(tree.names) + vectors(tree.paths)
    topics = (topics + _DESCRIPTION_WEIGHT * vectors(tree.descriptions)).T.tocsr()
    unplaced = vectors(map(" ".join, titles)) + vectors(map(join_path, paths))
    unplaced += vectors(join_path(path[-1:]) for path in paths)
    topic_vectors = embeddings.topic_vectors(tree) if embeddings and any(paths) else None
    best: list[int | None] = []
    for batch in batches(len(paths), max(1, _CELLS_PER_BATCH // len(tree))):
        fits = (unplaced[batch] @ topics).toarray()
        if embeddings and topic_vectors is not None and any(paths[batch]):
            cosines = _path_vectors(paths[batch], embeddings) @ topic_vectors.T
            fits += _EMBEDDING_WEIGHT * np.maximum(cosines - _UNRELATED_COSINE, 0)
        best += [int(row.argmax()) if row.max() >= _MIN_FIT else None for row in fits]
    return best


def _path_vectors(paths: list[Levels], embeddings: Embeddings) -> Floats:
    """Return the topic vector of each path, or zeros for an empty one."""
    tree = TopicTree().with_paths(map(join_path, paths))
    vectors = embeddings.topic_vectors(tree)
    return np.array([vectors[tree.find(path)] if path else 0 * vectors[0] for path in paths])


def _content_terms(text: str) -> list[str]:
    return [term for term in terms(text) if not is_noise(term)]
