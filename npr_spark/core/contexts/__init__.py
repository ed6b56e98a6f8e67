"""Contexts: what an item's place, text and pixels add to the model (§5.3)."""

from collections.abc import Collection

from npr_spark.core.contexts.context import Context
from npr_spark.core.contexts.nearby import Nearby
from npr_spark.core.contexts.regions import Regions
from npr_spark.core.contexts.topics import Topics
from npr_spark.core.contexts.visual import Visual

CONTEXTS: dict[str, type[Context]] = {
    "geo": Regions,
    "nearby": Nearby,
    "topic": Topics,
    "visual": Visual,
}
FROM_IMAGE_FILES = ("visual", "latitude", "longitude")


def reads_image_files(columns: Collection[str]) -> bool:
    """Vectors that are given come from some other network, and cannot be mixed with ours."""
    return "image" in columns and "visual" not in columns


def contexts_of(columns: Collection[str]) -> list[str]:
    """The contexts that items with these columns can have."""
    available = {*columns, *(FROM_IMAGE_FILES if reads_image_files(columns) else ())}
    return [name for name, context in CONTEXTS.items() if context.columns_among(available)]


__all__ = [
    "CONTEXTS",
    "Context",
    "Nearby",
    "Regions",
    "Topics",
    "Visual",
    "contexts_of",
    "reads_image_files",
]
