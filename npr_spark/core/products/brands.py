"""A user who names a brand gets its products (§4.4), unless the name is an ordinary word."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property

from npr_spark.core.products.arrays import Floats
from npr_spark.core.products.catalog import Catalog
from npr_spark.core.products.mentions import Mentions
from npr_spark.core.products.settings import ProductSettings
from npr_spark.core.products.shelves import Claim, Shelves
from npr_spark.core.products.stop_words import GEAR, STOP_TERMS
from npr_spark.core.products.words import known_terms, leading_phrases, numbered, phrase, terms

#: An ordinary name needs a product in a topic with this share of the user's best score.
_CORROBORATION = 0.8
_GEAR_TERMS = frozenset(terms(GEAR))


@dataclass(frozen=True)
class Brands:
    """The catalog's brands, as terms in alphabetical order."""

    terms: list[str]
    ordinary: list[bool]

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return numbered(self.terms)

    def claims(
        self,
        named: Mentions,
        topical: Mentions,
        scores: Floats,
        shelves: Shelves,
        settings: ProductSettings,
    ) -> list[Claim]:
        """The places due to one user's brands, given their mentions of brands and of topics.

        A brand has places by its share of the photos that say anything, and at least those of
        one subcategory. Brands leave half the list to topics if the user has other words.
        """
        if not len(named.terms):
            return []
        best = float(scores.max())
        photos = len({*named.photos, *topical.photos})
        other_words = not set(topical.wordings) <= set(named.wordings)
        room = max(settings.k // 2, 1) if other_words else settings.k
        wordings = dict(zip(named.terms.tolist(), named.wordings, strict=True))
        claims = []
        for brand, count in Counter(named.terms.tolist()).most_common():
            if self.ordinary[brand]:
                fit = scores[shelves.topics[shelves.of_brand(brand, scores)[0]]]
                alone = set(topical.wordings) <= {wordings[brand]}
                if alone or fit <= _CORROBORATION * best:
                    continue
            share = count / photos
            places = min(room, max(settings.per_topic, round(settings.k * share)))
            room -= places
            # A brand on over half of the photos leads the list.
            claims.append(Claim(brand, wordings[brand], places, (best or 1) * (0.5 + share)))
        return claims


def can_be_brand(term: str) -> bool:
    """Not a number, a letter or a stop word. Makers of cameras count, as ordinary names."""
    return len(term) > 1 and not term.isdigit() and (term not in STOP_TERMS or term in _GEAR_TERMS)


def ordinary_names(names: Iterable[str], catalog: Catalog, everyday: Container[str]) -> set[str]:
    """The terms of the names that are everyday, stop or topic words, or mere attributes.

    An attribute, such as `Slim` in a brand column, turns up inside the titles of other brands,
    and does not begin the titles of its own.
    """
    spellings = {phrase(name): terms(name) for name in names}
    topic_terms = {term for name in catalog.tree.names for term in [*terms(name), phrase(name)]}
    own, leading, elsewhere = Counter[str](), Counter[str](), Counter[str]()
    for product in catalog.sample:
        title, brand = catalog.titles[product], phrase(catalog.brands[product])
        own[brand] += 1
        leading[brand] += brand in leading_phrases(title)
        elsewhere.update({term for term, _ in known_terms(title, spellings)} - {brand})
    return {
        name
        for name, parts in spellings.items()
        if name in everyday
        or name in topic_terms
        or name in STOP_TERMS
        or STOP_TERMS.issuperset(parts)
        or (elsewhere[name] and leading[name] * 2 < own[name])
    }
