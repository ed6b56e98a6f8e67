"""A user who names a brand gets its products (§4.4), unless the name is an ordinary word."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from npr_spark.products.candidates import BrandQuota, Candidates
from npr_spark.products.catalog import Catalog
from npr_spark.products.matrices import Floats, Indices
from npr_spark.products.mentions import Mentions
from npr_spark.products.text.word_lists import GEAR_TERMS, STOP_TERMS, is_noise
from npr_spark.products.text.words import (
    build_vocabulary,
    joined_term,
    known_terms,
    leading_phrases,
    spaced_phrase,
    terms,
)
from npr_spark.products.trees import TopicTree

#: A doubtful mention needs a product in a topic with this share of the user's best score.
_CORROBORATION = 0.8
_FEW_MAKERS = 2
_MANY_PHOTOS, _MIN_RELATED = 10, 0.1
_FITS = re.compile(r"\b(?:for|fits|compatible)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Brands:
    """The catalog's brands, as terms in alphabetical order."""

    terms: list[str]
    #: Whether each is also an ordinary word.
    ordinary: list[bool]

    @classmethod
    def number(
        cls, names: Sequence[str], ordinary: Container[str], ignored: set[str]
    ) -> tuple[Self, Indices]:
        """Return the brands among the products' `names`, and each product's brand number or -1."""
        by_name = {name: joined_term(name) for name in set(names)}
        vocabulary = build_vocabulary(filter(_can_be_brand, set(by_name.values()) - ignored))
        numbers = np.array([vocabulary.get(by_name[name], -1) for name in names], np.int64)
        return cls(list(vocabulary), [term in ordinary for term in vocabulary]), numbers

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return build_vocabulary(self.terms)

    @cached_property
    def names(self) -> set[str]:
        """The terms that are taken for nothing but brands."""
        return {term for term, plain in zip(self.terms, self.ordinary, strict=True) if not plain}

    def quotas(
        self, named: Mentions, topical: Mentions, scores: Floats, candidates: Candidates
    ) -> list[BrandQuota]:
        """Return one user's quotas, from their mentions of brands and topics, and topic scores.

        A whole tag that is no ordinary word gets all of the brand. Any other mention gets only
        the brand's products in topics that the user's other words favour.
        """
        if not len(named.terms):
            return []
        best = float(scores.max())
        photos = len({*named.photos, *topical.photos})
        other_words = not set(topical.spellings) <= set(named.spellings[named.whole])
        spellings = dict(zip(named.terms.tolist(), named.spellings, strict=True))
        tagged = set(named.terms[named.whole].tolist())
        quotas = []
        for brand, count in Counter(named.terms.tolist()).most_common():
            products = candidates.of_brand(brand, scores)
            if self.ordinary[brand] or brand not in tagged:
                products = products[scores[candidates.topics[products]] > _CORROBORATION * best]
                alone = {self.terms[brand]}.issuperset(map(joined_term, topical.spellings))
                if alone or not len(products):
                    continue
            share = count / photos
            # A brand on over half of the photos leads the list.
            score = (best or 1) * (0.5 + share)
            quotas.append(BrandQuota(products, spellings[brand], share, score, other_words))
        return quotas


def _can_be_brand(term: str) -> bool:
    """Return whether a term is no number, letter or stop word. Makers of cameras pass."""
    return len(term) > 1 and not term.isdigit() and (term not in STOP_TERMS or term in GEAR_TERMS)


def ordinary_names(names: Iterable[str], catalog: Catalog, everyday: Container[str]) -> set[str]:
    """Return the terms of the names that are everyday, stop or topic words, or mere attributes.

    An attribute, such as `Slim` in a brand column, turns up inside the titles of other brands:
    either of many, or while it does not begin the titles of its own.
    """
    spellings = {joined_term(name): terms(name) for name in names}
    in_topics = topic_terms(catalog.tree)
    own, leading = Counter[str](), Counter[str]()
    makers: dict[str, set[str]] = defaultdict(set)
    for title, name in zip(catalog.sample_titles, catalog.sample_brands, strict=True):
        brand, start = joined_term(name), leading_phrases(title)
        own[brand] += 1
        leading[brand] += spaced_phrase(name) in start
        # A case "for Samsung" speaks of the brand.
        for term, _ in known_terms(_FITS.split(title)[0], spellings, catalog.phrases):
            if term != brand and [term] != start[-1:]:
                makers[term].add(brand or start[-1])
    return {
        name
        for name, parts in spellings.items()
        if name in everyday
        or name in in_topics
        or name in STOP_TERMS
        or STOP_TERMS.issuperset(parts)
        or (makers[name] and leading[name] * 2 < own[name])
        or len(makers[name]) > max(own[name], _FEW_MAKERS)
    }


def unrelated_in_photos(photos: Iterable[list[str]], catalog: Catalog) -> set[str]:
    """Return the brands that many photos name, but hardly ever beside a word for their goods.

    `nike` comes with `shoes`, whereas `storm` comes with `lightning`.
    """
    goods: dict[str, set[str]] = defaultdict(set)
    for product, name in zip(catalog.sample, catalog.sample_brands, strict=True):
        text = f"{catalog.titles[product]} {catalog.tree.paths[catalog.topics[product]]}"
        goods[joined_term(name)].update(set(terms(text)) - set(terms(name)))
    goods.pop("", None)
    seen, related = Counter[str](), Counter[str]()
    # A set, as an album that was tagged in bulk is one observation.
    for texts in set(map(frozenset, photos)) if goods else ():
        named = {term for text in texts for term, _ in known_terms(text, goods, catalog.phrases)}
        said = {term for term in terms(" ".join(texts)) if not is_noise(term)} if named else set()
        for brand in named:
            seen[brand] += 1
            related[brand] += not said.isdisjoint(goods[brand])
    return {
        brand
        for brand, count in seen.items()
        if count >= _MANY_PHOTOS and related[brand] < _MIN_RELATED * count
    }


def topic_terms(tree: TopicTree) -> set[str]:
    """Return the terms of all topics' names, word by word and joined."""
    return {term for name in tree.names for term in [*terms(name), joined_term(name)]}
