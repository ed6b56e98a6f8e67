"""Learns the parts of a product model from a catalog, its trees and a sample of photos."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from npr_spark.products import associations
from npr_spark.products.arrays import Indices
from npr_spark.products.brands import (
    Brands,
    can_be_brand,
    ordinary_names,
    topic_terms,
    unrelated_in_photos,
)
from npr_spark.products.catalog import Catalog, brand_paths
from npr_spark.products.consensus import Consensus
from npr_spark.products.goods import GoodsByMeaning
from npr_spark.products.huim import Huim
from npr_spark.products.lexicon import Lexicon, spell
from npr_spark.products.limits import Limits
from npr_spark.products.matches import match_terms, pet_food_terms, without_pet_food
from npr_spark.products.meanings import Meanings
from npr_spark.products.mentions import all_texts, own_words
from npr_spark.products.model import ProductModel
from npr_spark.products.screening import Screen
from npr_spark.products.settings import ProductSettings
from npr_spark.products.shelves import Shelves
from npr_spark.products.text_model import TextModel
from npr_spark.products.trees import TopicTree
from npr_spark.products.withholding import Withholding
from npr_spark.products.word_lists import read_sections
from npr_spark.products.words import numbered, phrase

#: What goes with a term counts for less than what means the same.
_HEARSAY = 0.5
_MOST_WORDS = 20_000


def fit_products(
    products: pa.Table,
    settings: ProductSettings | None = None,
    *,
    taxonomy: TopicTree | None = None,
    brand_tree: TopicTree | None = None,
    photos: pa.Table | None = None,
    text_model: TextModel | None = None,
    spare: int = 0,
    allowed_categories: Sequence[str] = (),
) -> ProductModel:
    """Fit on products: `product_id`, `title`, [`category`, `brand`, `description`, `priority`].

    `photos` show which tags go together. Every method reads `text_model` to find sensitive goods
    and photos, and the default method also to match words. The model that comes back needs neither.
    Lists stay full with up to `spare` exclusions. Sensitive goods are in the model's `withheld`
    table and in no list, unless they are at or below a path in `allowed_categories`.
    """
    settings = settings or ProductSettings()
    meanings = Meanings(text_model) if text_model else None
    goods = GoodsByMeaning(meanings) if meanings else None
    # The paper's methods match words as they are written.
    matching = meanings if settings.method == "default" else None
    by_category = Catalog.read(products, taxonomy, brand_tree, matching, settings.seed)
    catalog = by_category.by_brand(brand_tree) if settings.space == "brands" else by_category
    ignored = set(map(phrase, settings.ignore))

    photos = pa.table({}) if photos is None else photos
    catalog_words = spell([*catalog.tree.names, *catalog.sample_titles], _MOST_WORDS)
    users_words = _users_words(photos, catalog_words.values(), meanings)
    screen = Screen.fit(users_words, catalog_words, meanings)
    sensitive = screen.sensitive_photos(photos)
    # Borrowed tags would only echo the tags that they were borrowed from.
    texts = list(compress(all_texts(own_words(photos)), ~sensitive))

    stocked = {name: phrase(name) for name in sorted(set(catalog.brands))}
    listed = {name: phrase(name) for name in brand_paths(brand_tree)}
    written = [*stocked, *listed]
    everyday = matching.everyday_terms(written) if matching else unrelated_in_photos(texts, catalog)
    ordinary = ordinary_names(written, catalog, everyday)
    vocabulary = numbered(filter(can_be_brand, set(stocked.values()) - ignored))
    brands = Brands(list(vocabulary), [term in ordinary for term in vocabulary])
    numbers = np.array([vocabulary.get(stocked[name], -1) for name in catalog.brands], np.int64)

    def stock(listable: Indices) -> Shelves:
        return Shelves.stock(catalog, listable, numbers, len(vocabulary), settings.k + spare)

    withholding = Withholding.judge(by_category, goods, allowed_categories, stock)

    method: Consensus | Huim
    if settings.method == "default":
        names = set(listed.values()) - ordinary
        ignored |= set(screen.people)
        lexicon = Lexicon.gather(catalog, users_words, names, ignored)
        method = _fit_consensus(catalog, texts, brand_tree, names, brands, meanings, lexicon)
    else:
        depth = 0 if settings.method == "argo" else settings.depth
        method = Huim.fit(catalog.tree, depth, pet_food_terms(catalog.tree))
    limits = Limits.of(catalog, withholding)
    return ProductModel(
        settings,
        catalog.tree.paths,
        sorted(catalog.phrases),
        method,
        brands,
        stock(withholding.listable),
        screen,
        limits,
    )


def _users_words(
    photos: pa.Table, catalog_words: Iterable[str], meanings: Meanings | None
) -> dict[str, str]:
    """Return the spelling, by term, of the words that users write or may write."""
    written = spell(map(" ".join, all_texts(photos)), _MOST_WORDS)
    if meanings is None:
        return written
    sections = read_sections("photos")
    subjects = [*sections["sensitive"].examples, *sections["children"].examples, *catalog_words]
    return meanings.vocabulary(subjects) | written


def _fit_consensus(
    catalog: Catalog,
    texts: list[list[str]],
    brand_tree: TopicTree | None,
    brand_names: set[str],
    stocked: Brands,
    meanings: Meanings | None,
    lexicon: Lexicon,
) -> Consensus:
    # A topic's word keeps its sense as a brand, for other words to choose: `apple`.
    two_senses = topic_terms(catalog.tree).intersection(stocked.terms)
    matches = match_terms(catalog, lexicon, meanings, stocked.names | two_senses)
    matches = without_pet_food(matches, catalog.tree, lexicon, meanings)
    related = _HEARSAY * associations.from_company(texts, lexicon, least=2)
    if brand_tree:
        said_of_brands = associations.from_brands(brand_tree, brand_names, lexicon)
        related = related.maximum(_HEARSAY * said_of_brands)
    if meanings:
        related = related.maximum(associations.from_meanings(meanings, lexicon, catalog))
    titles = ([title] for title in catalog.sample_titles)
    collocations = associations.from_company(titles, lexicon, least=1)
    return Consensus.fit(catalog.tree, list(lexicon.vocabulary), matches, related, collocations)
