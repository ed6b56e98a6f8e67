"""A catalog in order of preference, with each product's topic and brand."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.errors import DataError
from npr_spark.products.arrays import Indices, place_in_group
from npr_spark.products.columns import id_column, optional_column, texts
from npr_spark.products.meanings import Meanings
from npr_spark.products.placement import place_products, product_paths
from npr_spark.products.trees import Levels, TopicTree, join_path, split_path
from npr_spark.products.words import leading_phrases, phrase, phrases_among, spaced

_SAMPLE_PER_TOPIC = 30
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
        meanings: Meanings | None,
        seed: int,
    ) -> Self:
        ids = id_column(products, "product_id")
        if "title" not in products.column_names:
            raise DataError(f"the products have no title column among {products.column_names}")
        if not len(ids):
            raise DataError("there are no products")
        if repeats := len(ids) - len(pc.unique(ids)):
            raise DataError(f"{repeats} products repeat the product_id of another")
        order = _preference(ids, optional_column(products, "priority", pa.float64()), seed)
        products = products.take(order)
        titles = texts(products, "title")
        brands = _brands(texts(products, "brand"), titles, brand_tree)
        categories = product_paths(taxonomy, texts(products, "category"), titles, brands)
        tree, topics = place_products(taxonomy, categories, titles, meanings)
        descriptions = optional_column(products, "description", pa.large_string()).fill_null("")
        keys = codes(" ".join(title.casefold().split()) for title in titles)
        phrases = phrases_among({*tree.names, *brands, *brand_paths(brand_tree)})
        return cls(
            tree, ids.take(order), titles, descriptions, categories, topics, brands, keys, phrases
        )

    def by_brand(self, brand_tree: TopicTree | None) -> "Catalog":
        """The same products in the brand tree (§3.2.2), which gains the brands that it lacks."""
        rows = brand_tree.rows() if brand_tree else []
        listed = {phrase(name): path for name, path in brand_paths(brand_tree).items()}
        paths = []
        for brand, topic in zip(self.brands, self.topics, strict=True):
            category = split_path(self.tree.paths[topic])[0]
            own = join_path([category, " ".join(split_path(brand)) or "Unbranded"])
            paths.append(listed.setdefault(phrase(brand), own) if brand else own)
        tree = TopicTree.from_rows([*rows, *((path, None) for path in set(paths))])
        topics = np.array([tree.find(split_path(path)) for path in paths], np.int64)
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
        return self.openings(self.sample)

    def openings(self, products: Indices) -> list[str]:
        """Return the beginning of each of these products' descriptions."""
        whole = self.descriptions.take(products)
        return list(pc.utf8_slice_codeunits(whole, 0, DESCRIPTION_LENGTH).to_pylist())

    def first_in_groups(self, groups: Indices, count: int, among: Indices) -> Indices:
        """Return each group's first `count` products with distinct titles, of those in `among`."""
        distinct = among[place_in_group((groups * len(groups) + self.title_keys)[among]) == 0]
        return distinct[place_in_group(groups[distinct]) < count]


def codes(values: Iterable[Hashable]) -> Indices:
    """Number the distinct values in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int64)


def brand_paths(brand_tree: TopicTree | None) -> dict[str, str]:
    """The path of each brand name; the first, for a name in several categories."""
    if brand_tree is None:
        return {}
    return {brand_tree.names[leaf]: brand_tree.paths[leaf] for leaf in brand_tree.leaves[::-1]}


def _preference(ids: pa.Array, priorities: pa.Array, seed: int) -> Indices:
    digests = (blake2b(f"{seed}/{key}".encode(), digest_size=8).digest() for key in ids.to_pylist())
    draws = np.frombuffer(b"".join(digests), "<u8")
    # A missing priority is NaN here, which sorts last.
    return np.lexsort((draws, -priorities.to_numpy(zero_copy_only=False)))


def _brands(given: list[str], titles: list[str], brand_tree: TopicTree | None) -> list[str]:
    """A product with no brand takes the listed brand, if any, that its title begins with."""
    listed = {form(name): name for form in (phrase, spaced) for name in brand_paths(brand_tree)}
    if not listed:
        return [brand.strip() for brand in given]
    return [
        brand.strip() or next(filter(None, map(listed.get, leading_phrases(title))), "")
        for brand, title in zip(given, titles, strict=True)
    ]
