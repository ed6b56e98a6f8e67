"""A catalog in order of preference, with each product's topic and brand."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.category_paths import Levels, join_path
from npr_spark.core.arrays import place_in_group
from npr_spark.errors import DataError
from npr_spark.products.columns import id_column, optional_column, texts
from npr_spark.products.matrices import Indices
from npr_spark.products.placement import place_products, product_paths
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.words import joined_term, leading_phrases, phrases_among, spaced_phrase
from npr_spark.products.trees import TopicTree, as_one_level

COLUMNS = ("product_id", "title", "category", "brand", "description", "priority")
_SAMPLE_PER_TOPIC = 30
#: The characters of a description that are read.
DESCRIPTION_LENGTH = 300


@dataclass(frozen=True)
class Catalog:
    """Products by falling priority and then in seeded order, whatever order they came in."""

    tree: TopicTree
    ids: pa.Array
    titles: list[str]
    descriptions: pa.Array
    #: Each product's category as the shop wrote it, less the levels that name a product or brand.
    categories: list[Levels]
    topics: Indices
    #: Each product's brand as written, or "".
    brands: list[str]
    #: Equal for products whose titles differ only in case or spacing.
    title_keys: Indices
    #: The names of topics and brands that have several words.
    phrases: set[str]

    @classmethod
    def read(
        cls,
        products: pa.Table,
        taxonomy: TopicTree | None,
        brand_tree: TopicTree | None,
        embeddings: Embeddings | None,
        seed: int,
    ) -> Self:
        """Check a table of products, put it in order, and place each product in a topic."""
        ids = id_column(products, "product_id")
        if not len(ids):
            raise DataError("there are no products")
        if repeats := len(ids) - len(pc.unique(ids)):
            raise DataError(f"{repeats} products repeat the product_id of another")
        order = _preferred_order(ids, optional_column(products, "priority", pa.float64()), seed)
        products = products.take(order)
        titles = texts(products, "title")
        brands = _brands(texts(products, "brand"), titles, brand_tree)
        categories = product_paths(taxonomy, texts(products, "category"), titles, brands)
        tree, topics = place_products(taxonomy, categories, titles, embeddings)
        descriptions = optional_column(products, "description", pa.large_string()).fill_null("")
        keys = factorize(" ".join(title.casefold().split()) for title in titles)
        phrases = phrases_among({*tree.names, *brands, *brand_paths(brand_tree)})
        return cls(
            tree, ids.take(order), titles, descriptions, categories, topics, brands, keys, phrases
        )

    def by_brand(self, brand_tree: TopicTree | None) -> Self:
        """Return the same products in the brand tree (§3.2.2), which gains the brands it lacks."""
        listed = {joined_term(name): path for name, path in brand_paths(brand_tree).items()}
        paths = []
        for brand, topic in zip(self.brands, self.topics, strict=True):
            own = (self.tree.levels[topic][0], as_one_level(brand) or "Unbranded")
            paths.append(listed.setdefault(joined_term(brand), own) if brand else own)
        tree = (brand_tree or TopicTree()).with_paths(map(join_path, set(paths)))
        topics = np.array([tree.find(path) for path in paths], np.int64)
        return replace(self, tree=tree, topics=topics)

    @cached_property
    def sample(self) -> Indices:
        """The products whose text is read, so that the cost follows the tree, not the catalog."""
        return self.first_in_groups(self.topics, _SAMPLE_PER_TOPIC, np.arange(len(self.ids)))

    @cached_property
    def sample_titles(self) -> list[str]:
        return [self.titles[product] for product in self.sample]

    @cached_property
    def sample_brands(self) -> list[str]:
        return [self.brands[product] for product in self.sample]

    @cached_property
    def sample_descriptions(self) -> list[str]:
        return self.short_descriptions(self.sample)

    def short_descriptions(self, products: Indices) -> list[str]:
        """Return the beginning of each of these products' descriptions."""
        whole = self.descriptions.take(products)
        return list(pc.utf8_slice_codeunits(whole, 0, DESCRIPTION_LENGTH).to_pylist())

    def first_in_groups(self, groups: Indices, count: int, among: Indices) -> Indices:
        """Return each group's first `count` products with distinct titles, of those in `among`."""
        distinct = among[place_in_group((groups * len(groups) + self.title_keys)[among]) == 0]
        return distinct[place_in_group(groups[distinct]) < count]


def factorize(values: Iterable[Hashable]) -> Indices:
    """Return a number for each value. Distinct values are numbered as they appear."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int64)


def brand_paths(brand_tree: TopicTree | None) -> dict[str, Levels]:
    """Return the path of each brand name: the first, for a name in several categories."""
    if brand_tree is None:
        return {}
    return {brand_tree.names[leaf]: brand_tree.levels[leaf] for leaf in brand_tree.leaves[::-1]}


def _preferred_order(ids: pa.Array, priorities: pa.Array, seed: int) -> Indices:
    digests = (blake2b(f"{seed}/{key}".encode(), digest_size=8).digest() for key in ids.to_pylist())
    draws = np.frombuffer(b"".join(digests), "<u8")
    # A missing priority is NaN here, which sorts last.
    return np.lexsort((draws, -priorities.to_numpy(zero_copy_only=False)))


def _brands(given: list[str], titles: list[str], brand_tree: TopicTree | None) -> list[str]:
    """Return the given brands, or else the listed brand that a product's title begins with."""
    names = brand_paths(brand_tree)
    listed = {form(name): name for form in (joined_term, spaced_phrase) for name in names}
    if not listed:
        return [brand.strip() for brand in given]
    return [
        brand.strip() or next(filter(None, map(listed.get, leading_phrases(title))), "")
        for brand, title in zip(given, titles, strict=True)
    ]
