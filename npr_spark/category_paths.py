"""Category paths such as `Pets > Dogs`, in the spellings that shops export."""

import re
from collections.abc import Iterable

Levels = tuple[str, ...]

LEVEL_SEPARATOR = r'>+|",\s*"'
_LIST_BRACKETS = r'^(\[" ?)+|( ?"\])+$'


def split_path(path: str | None) -> Levels:
    """Return the levels of `A > B`, `A >> B`, `["A >> B"]` or `["A", "B"]`."""
    levels = (" ".join(level.split()) for level in re.split(LEVEL_SEPARATOR, path or ""))
    return tuple(filter(None, (re.sub(_LIST_BRACKETS, "", level) for level in levels)))


def join_path(levels: Iterable[str]) -> str:
    """Return the path of these levels, as `A > B`."""
    return " > ".join(levels)
