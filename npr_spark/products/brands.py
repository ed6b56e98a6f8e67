"""A user who names a brand gets its products (§4.4), unless the name is an ordinary word."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from npr_spark.products.arrays import Floats
from npr_spark.products.catalog import Catalog
from npr_spark.products.mentions import Mentions
from npr_spark.products.shelves import Claim, Shelves
from npr_spark.products.stop_words import GEAR, STOP_TERMS, is_noise
from npr_spark.products.trees import TopicTree
from npr_spark.products.words import (
    known_terms,
    leading_phrases,
    numbered,
    phrase,
    spaced,
    terms,
)

#: A doubtful mention needs a product in a topic with this share of the user's best score.
_CORROBORATION = 0.8
_FEW_MAKERS = 2
_MANY_PHOTOS, _LEAST_RELATED = 10, 0.1
_FITS = re.compile(r"\b(?:for|fits|compatible)\b", re.IGNORECASE)
_GEAR_TERMS = frozenset(terms(GEAR))


@dataclass(frozen=True)
class Brands:
    """The catalog's brands, as terms in alphabetical order."""

    terms: list[str]
    ordinary: list[bool]

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return numbered(self.terms)

    @cached_property
    def names(self) -> set[str]:
        """The terms that are taken for nothing but brands."""
        return {term for term, plain in zip(self.terms, self.ordinary, strict=True) if not plain}

    def claims(
        self, named: Mentions, topical: Mentions, scores: Floats, shelves: Shelves
    ) -> list[Claim]:
        """One user's brands, given their mentions of brands and of topics.

        A whole tag that is no ordinary word claims the brand. Any other mention claims only the
        brand's products in topics that the user's other words favour.
        """
        if not len(named.terms):
            return []
        best = float(scores.max())
        photos = len({*named.photos, *topical.photos})
        other_words = not set(topical.wordings) <= set(named.wordings[named.whole])
        wordings = dict(zip(named.terms.tolist(), named.wordings, strict=True))
        tagged = set(named.terms[named.whole].tolist())
        claims = []
        for brand, count in Counter(named.terms.tolist()).most_common():
            products = shelves.of_brand(brand, scores)
            if self.ordinary[brand] or brand not in tagged:
                products = products[scores[shelves.topics[products]] > _CORROBORATION * best]
                alone = {self.terms[brand]}.issuperset(map(phrase, topical.wordings))
                if alone or not len(products):
                    continue
            share = count / photos
            # A brand on over half of the photos leads the list.
            score = (best or 1) * (0.5 + share)
            claims.append(Claim(products, wordings[brand], share, score, other_words))
        return claims


def can_be_brand(term: str) -> bool:
    """Not a number, a letter or a stop word. Makers of cameras count, as ordinary names."""
    return len(term) > 1 and not term.isdigit() and (term not in STOP_TERMS or term in _GEAR_TERMS)


def ordinary_names(names: Iterable[str], catalog: Catalog, everyday: Container[str]) -> set[str]:
    """The terms of the names that are everyday, stop or topic words, or mere attributes.

    An attribute, such as `Slim` in a brand column, turns up inside the titles of other brands:
    either of many, or while it does not begin the titles of its own.
    """
    spellings = {phrase(name): terms(name) for name in names}
    in_topics = topic_terms(catalog.tree)
    own, leading = Counter[str](), Counter[str]()
    makers: dict[str, set[str]] = defaultdict(set)
    for title, name in zip(catalog.sample_titles, catalog.sample_brands, strict=True):
        brand, start = phrase(name), leading_phrases(title)
        own[brand] += 1
        leading[brand] += spaced(name) in start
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
    """The brands that many photos name, but hardly ever beside a word for what the brand sells.

    `nike` comes with `shoes`, whereas `storm` comes with `lightning`.
    """
    wares: dict[str, set[str]] = defaultdict(set)
    for product, name in zip(catalog.sample, catalog.sample_brands, strict=True):
        text = f"{catalog.titles[product]} {catalog.tree.paths[catalog.topics[product]]}"
        wares[phrase(name)].update(set(terms(text)) - set(terms(name)))
    wares.pop("", None)
    seen, related = Counter[str](), Counter[str]()
    # A set, as an album that was tagged in bulk is one observation.
    for texts in set(map(frozenset, photos)) if wares else ():
        named = {term for text in texts for term, _ in known_terms(text, wares, catalog.phrases)}
        said = {term for term in terms(" ".join(texts)) if not is_noise(term)} if named else set()
        for brand in named:
            seen[brand] += 1
            related[brand] += not said.isdisjoint(wares[brand])
    return {
        brand
        for brand, count in seen.items()
        if count >= _MANY_PHOTOS and related[brand] < _LEAST_RELATED * count
    }


def topic_terms(tree: TopicTree) -> set[str]:
    return {term for name in tree.names for term in [*terms(name), phrase(name)]}
