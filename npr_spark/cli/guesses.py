"""Guessing which source a file is, and which of its columns are ours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from npr_spark.ingest.headers import normalized
from npr_spark.ingest.schemas import SOURCES

FILE_WORDS = {
    "likes": "like fave fav favorite favourite rating interaction checkin",
    "products": "product shop",
    "taxonomy": "taxonomy category categorie shopify",
    "brands": "brand",
    "judgements": "judgement judgment",
    "items": "item image picture movie place",
    "photos": "photo upload",
    "users": "user member people",
}
NOT_A_SOURCE = {"denied", "deleted", "blocked", "excluded", "exclusion", "takedown", "unlike"}
# Each may also end in `id`. The likeliest comes first.
ID_WORDS = {
    "user_id": "user member customer account visitor u",
    "item_id": "item photo image picture movie business article post i",
    "photo_id": "photo image picture",
    "product_id": "product sku",
    "owner_id": "owner uploader photographer author",
}
OTHER_NAMES = {
    "timestamp": "time date datetime likedat favedat createdat takenat",
    "latitude": "lat",
    "longitude": "lon lng long",
    "tags": "keywords usertags hashtags labels genres",
    "title": "name productname caption",
    "category": "categorypath categorytree productcategorytree",
    "visual": "embedding",
    "image": "imagepath filename",
}


@dataclass(frozen=True)
class Guess:
    """A file, and the source that it seems to be."""

    source: str
    path: Path
    columns: Sequence[str]
    matched: dict[str, str]
    """The file's name for each of our columns that it seems to have."""
    by_name: bool
    """Whether the file's name says so."""

    @classmethod
    def of(cls, source: str, path: Path, columns: Sequence[str], by_name: bool) -> Self:
        """Return the guess that a file is this source, with its columns matched to ours."""
        return cls(source, path, columns, _matched(source, columns), by_name)

    @property
    def lacking(self) -> list[str]:
        """The required columns that were not found."""
        return [name for name in SOURCES[self.source].required if name not in self.matched]

    @property
    def strength(self) -> tuple[bool, bool, int, int]:
        """A sort key: `items.csv` is likelier to be the items than `old_items.csv` is."""
        return not self.lacking, self.by_name, -len(_words(self.path)), len(self.matched)


def guess(path: Path, headers: Sequence[Sequence[str]]) -> Guess | None:
    """Guess a file's source from its name. One whose name says nothing can only be likes."""
    if (words := _words(path)) & NOT_A_SOURCE:
        return None
    named = [source for source, signs in FILE_WORDS.items() if set(signs.split()) & words]
    if "photos" in named:  # which are the catalog, unless they say whose they are
        named.append("items")
    guesses = [
        Guess.of(source, path, columns, bool(named))
        for columns in headers or [[]]
        for source in named or ["likes"]
    ]
    return next((each for each in guesses if not each.lacking), guesses[0] if named else None)


def _words(path: Path) -> set[str]:
    stem = path.name.partition(".")[0].lower()
    return {word.removesuffix("s") for word in re.findall("[a-z]+", stem)}


def _matched(source: str, columns: Sequence[str]) -> dict[str, str]:
    schema, free = SOURCES[source], {normalized(column): column for column in columns}
    matched = {
        name: free.pop(normalized(name)) for name in schema.columns if normalized(name) in free
    }
    for name in schema.columns:
        words = ID_WORDS.get(name, "").split()
        names = [*(f"{word}id" for word in words), *words, *OTHER_NAMES.get(name, "").split()]
        if source != "likes" and name == next(iter(schema.columns)) and words:
            names.append("id")
        if name not in matched and (found := next((x for x in names if x in free), None)):
            matched[name] = free.pop(found)
    return matched
