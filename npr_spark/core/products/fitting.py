"""Learns the parts of a product model from a catalog, its trees and a sample of photos."""

import numpy as np
import pyarrow as pa

from npr_spark.core.products import associations
from npr_spark.core.products.brands import (
    Brands,
    can_be_brand,
    ordinary_names,
    topic_terms,
    unrelated_in_photos,
)
from npr_spark.core.products.catalog import Catalog, brand_paths
from npr_spark.core.products.consensus import Consensus
from npr_spark.core.products.huim import Huim
from npr_spark.core.products.lexicon import Lexicon
from npr_spark.core.products.matches import match_terms
from npr_spark.core.products.meanings import Meanings
from npr_spark.core.products.mentions import all_texts, own_words
from npr_spark.core.products.model import ProductModel
from npr_spark.core.products.settings import ProductSettings
from npr_spark.core.products.shelves import Shelves
from npr_spark.core.products.text_model import TextModel
from npr_spark.core.products.trees import TopicTree
from npr_spark.core.products.words import numbered, phrase

#: What goes with a term counts for less than what means the same.
_HEARSAY = 0.5


def fit_products(
    products: pa.Table,
    settings: ProductSettings | None = None,
    *,
    taxonomy: TopicTree | None = None,
    brand_tree: TopicTree | None = None,
    photos: pa.Table | None = None,
    text_model: TextModel | None = None,
    spare: int = 0,
) -> ProductModel:
    """Fit on products: `product_id`, `title`, [`category`, `brand`, `description`, `priority`].

    `photos` show which tags go together. Only the default method reads `text_model`.
    The model that comes back needs neither. Lists stay full with up to `spare` exclusions.
    """
    settings = settings or ProductSettings()
    meanings = Meanings(text_model) if text_model and settings.method == "default" else None
    catalog = Catalog.read(products, taxonomy, brand_tree, meanings, settings.seed)
    if settings.space == "brands":
        catalog = catalog.by_brand(brand_tree)
    ignored = set(map(phrase, settings.ignore))

    stocked = {name: phrase(name) for name in sorted(set(catalog.brands))}
    listed = {name: phrase(name) for name in brand_paths(brand_tree)}
    # Borrowed tags would only echo the tags that they were borrowed from.
    texts = [] if photos is None else all_texts(own_words(photos))
    written = [*stocked, *listed]
    everyday = meanings.everyday_terms(written) if meanings else unrelated_in_photos(texts, catalog)
    ordinary = ordinary_names(written, catalog, everyday)
    vocabulary = numbered(filter(can_be_brand, set(stocked.values()) - ignored))
    brands = Brands(list(vocabulary), [term in ordinary for term in vocabulary])
    numbers = np.array([vocabulary.get(stocked[name], -1) for name in catalog.brands], np.int64)
    shelves = Shelves.stock(catalog, numbers, len(vocabulary), settings.k + spare)

    method: Consensus | Huim
    if settings.method == "default":
        names = set(listed.values()) - ordinary
        method = _fit_consensus(catalog, texts, brand_tree, names, brands, meanings, ignored)
    else:
        method = Huim.fit(catalog.tree, 0 if settings.method == "argo" else settings.depth)
    return ProductModel(
        settings, catalog.tree.paths, sorted(catalog.phrases), method, brands, shelves
    )


def _fit_consensus(
    catalog: Catalog,
    texts: list[list[str]],
    brand_tree: TopicTree | None,
    brand_names: set[str],
    stocked: Brands,
    meanings: Meanings | None,
    ignored: set[str],
) -> Consensus:
    known = meanings.spellings if meanings else {}
    lexicon = Lexicon.gather(catalog, map(" ".join, texts), brand_names, known, ignored)
    # A topic's word keeps its sense as a brand, for other words to choose: `apple`.
    two_senses = topic_terms(catalog.tree).intersection(stocked.terms)
    matches = match_terms(catalog, lexicon, meanings, stocked.names | two_senses)
    related = _HEARSAY * associations.from_company(texts, lexicon, least=2)
    if brand_tree:
        said_of_brands = associations.from_brands(brand_tree, brand_names, lexicon)
        related = related.maximum(_HEARSAY * said_of_brands)
    if meanings:
        related = related.maximum(associations.from_meanings(meanings, lexicon, catalog.tree))
    titles = ([title] for title in catalog.sample_titles)
    collocations = associations.from_company(titles, lexicon, least=1)
    return Consensus.fit(catalog.tree, list(lexicon.vocabulary), matches, related, collocations)
