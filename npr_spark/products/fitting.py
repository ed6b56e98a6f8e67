"""Learns the parts of a product model from a catalog, its trees and a sample of photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pyarrow as pa

from npr_spark.products.brands import Brands, ordinary_names, topic_terms, unrelated_in_photos
from npr_spark.products.candidates import Candidates
from npr_spark.products.catalog import Catalog, brand_paths
from npr_spark.products.columns import text_lists
from npr_spark.products.matrices import Mask
from npr_spark.products.mentions import OWN_TEXTS, TEXT_WEIGHTS
from npr_spark.products.methods.consensus import Consensus
from npr_spark.products.methods.huim import Huim
from npr_spark.products.methods.lexicon import Lexicon
from npr_spark.products.methods.matches import match_terms, pet_food_terms
from npr_spark.products.methods.votes import Method
from npr_spark.products.safety.screening import PhotoScreen
from npr_spark.products.safety.withholding import Withheld, find_withheld
from npr_spark.products.settings import ProductSettings
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import read_sections
from npr_spark.products.text.words import build_vocabulary, common_spellings, joined_term
from npr_spark.products.trees import TopicTree

_MAX_WORDS = 20_000


@dataclass(frozen=True)
class FittedParts:
    """All that a model needs to answer."""

    #: The path of each topic.
    topics: list[str]
    #: The runs of words that are read as one term.
    phrases: frozenset[str]
    method: Method
    brands: Brands
    candidates: Candidates
    screen: PhotoScreen
    withheld: Withheld

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """The number of each of the method's terms."""
        return build_vocabulary(self.method.terms)

    @cached_property
    def is_brand_name(self) -> Mask:
        """Whether each of the method's terms is nothing but a brand."""
        return np.array([term in self.brands.names for term in self.method.terms], bool)

    @cached_property
    def not_for_children(self) -> set[int]:
        """The numbers of the candidates that a user with words about children does not get."""
        return self.candidates.numbers_of(self.withheld.not_for_children.to_pylist())


def fit_parts(
    settings: ProductSettings,
    products: pa.Table,
    photos: pa.Table,
    taxonomy: TopicTree | None,
    brand_tree: TopicTree | None,
    embeddings: Embeddings | None,
    allowed_categories: Sequence[str],
    max_exclusions: int,
) -> FittedParts:
    """Return a model's parts. `ProductModel.fit` describes the arguments."""
    # The paper's methods match words as they are written.
    matching = embeddings if settings.method == "default" else None
    by_category = Catalog.read(products, taxonomy, brand_tree, matching, settings.seed)
    catalog = by_category.by_brand(brand_tree) if settings.space == "brands" else by_category
    ignored = set(map(joined_term, settings.ignore))

    catalog_words = common_spellings([*catalog.tree.names, *catalog.sample_titles], _MAX_WORDS)
    users_words = _users_words(photos, catalog_words.values(), embeddings)
    screen = PhotoScreen.fit(users_words, catalog_words, embeddings)
    # Borrowed tags would only echo the tags that they were borrowed from.
    texts = list(compress(text_lists(photos, *OWN_TEXTS), ~screen.sensitive_photos(photos)))

    tree_brands = brand_paths(brand_tree)
    names = [*sorted(set(catalog.brands)), *tree_brands]
    everyday = matching.everyday_terms(names) if matching else unrelated_in_photos(texts, catalog)
    ordinary = ordinary_names(names, catalog, everyday)
    brands, brand_numbers = Brands.number(catalog.brands, ordinary, ignored)

    length = settings.k + max_exclusions
    select = partial(Candidates.select, catalog, brand_numbers, len(brands.terms), length)
    withheld, candidates = find_withheld(by_category, embeddings, allowed_categories, select)

    method: Method
    if settings.method == "default":
        brand_names = set(map(joined_term, tree_brands)) - ordinary
        lexicon = Lexicon.gather(catalog, users_words, brand_names, ignored | set(screen.people))
        # A topic's word keeps its sense as a brand, for other words to choose: `apple`.
        two_senses = topic_terms(catalog.tree).intersection(brands.terms)
        method = Consensus.fit(
            catalog.tree,
            list(lexicon.vocabulary),
            match_terms(catalog, lexicon, embeddings, brands.names | two_senses),
            lexicon.associations(texts, catalog, brand_tree, brand_names, embeddings),
            lexicon.co_occurrence(([title] for title in catalog.sample_titles), min_count=1),
        )
    else:
        depth = 0 if settings.method == "argo" else settings.depth
        method = Huim.fit(catalog.tree, depth, pet_food_terms(catalog.tree))
    phrases = frozenset(catalog.phrases)
    return FittedParts(catalog.tree.paths, phrases, method, brands, candidates, screen, withheld)


def _users_words(
    photos: pa.Table, catalog_words: Iterable[str], embeddings: Embeddings | None
) -> dict[str, str]:
    """Return the spelling, by term, of the words that users write or may write."""
    written = common_spellings(map(" ".join, text_lists(photos, *TEXT_WEIGHTS)), _MAX_WORDS)
    if embeddings is None:
        return written
    sections = read_sections("photos")
    subjects = [*sections["sensitive"].examples, *sections["children"].examples, *catalog_words]
    return embeddings.vocabulary(subjects) | written
