"""The lists of words in this folder, and how a text is looked up in one.

Entries are separated by spaces, and case, accents and English plurals do not matter:

- `first_aid` is a phrase, of up to three words;
- `erotic*` begins a word, `*gewehr` ends one, and `*klinik*` is anywhere in one;
- an entry in a script without spaces, such as Chinese or Thai, is found anywhere.
"""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from npr_spark.products.text.words import stem, words

_LONGEST_PHRASE = 3
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
_CODE = re.compile(r"\d|^[a-z]$")


class TokenizedText:
    """A text's words, and the terms and phrases by which lists know them."""

    def __init__(self, text: str) -> None:
        self.words = words(text)
        terms = [stem(word) for word in self.words]
        self.keys = {
            "_".join(terms[start : start + length])
            for length in range(1, _LONGEST_PHRASE + 1)
            for start in range(len(terms) - length + 1)
        }


class WordList:
    """Entries, written as this module's docstring says, that can be looked for in a text."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._keys = set()
        patterns = []
        for entry in entries:
            parts = words(entry)
            if _UNSPACED_SCRIPT.search(entry):
                patterns.append("".join(parts))
            elif "*" in entry and len(parts) == 1:
                start = "" if entry.startswith("*") else "^"
                end = "" if entry.endswith("*") else "$"
                patterns.append(f"{start}{parts[0]}{end}")
            else:
                self._keys.add("_".join(map(stem, parts)))
        pattern = re.compile("|".join(patterns) or "(?!)")
        self._search = lru_cache(maxsize=1 << 17)(pattern.search)

    def without(self, text: TokenizedText) -> TokenizedText:
        """Return the text less the words of this list's phrases."""
        found = {term for key in self._keys & text.keys for term in key.split("_")}
        return TokenizedText(" ".join(word for word in text.words if stem(word) not in found))

    def found_in(self, text: TokenizedText) -> bool:
        """Return whether the text has any entry."""
        return not self._keys.isdisjoint(text.keys) or any(map(self._search, text.words))


@dataclass(frozen=True)
class Section:
    """One kind of goods or of photos. The files say what each field is for."""

    words: list[str]
    brands: list[str]
    ambiguous: list[str]
    unless: list[str]
    examples: list[str]


@cache
def read_sections(name: str) -> dict[str, Section]:
    """Return the sections of the file `goods`, `photos` or `stop_words`, by name."""
    tables = tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))
    return {
        kind: Section(
            words=table.get("words", "").split(),
            brands=table.get("brands", "").split(),
            ambiguous=table.get("ambiguous", "").split(),
            unless=table.get("unless", "").split(),
            examples=re.findall(r"[^,\s][^,\n]*", table.get("examples", "")),
        )
        for kind, table in tables.items()
    }


_STOP_WORDS = {kind: section.words for kind, section in read_sections("stop_words").items()}
PLACES = _STOP_WORDS.pop("places")
GEAR_TERMS = frozenset(map(stem, _STOP_WORDS.pop("gear")))
#: The stop terms that show a text to be English, which the names of cameras and places do not.
ENGLISH_TERMS = frozenset(map(stem, ENGLISH_STOP_WORDS.union(*_STOP_WORDS.values())))
STOP_TERMS = ENGLISH_TERMS | GEAR_TERMS | frozenset(map(stem, PLACES))


def is_noise(term: str) -> bool:
    """Return whether a term is a stop term, a letter, or a code such as `2008` or `50mm`."""
    return term in STOP_TERMS or bool(_CODE.search(term))
