"""Contexts: what an item's place, text and pixels add to the model (§5.3)."""

from collections.abc import Collection

from npr_spark.core.contexts.context import Context
from npr_spark.core.contexts.regions import Regions
from npr_spark.core.contexts.topics import Topics
from npr_spark.core.contexts.visual import Visual

CONTEXTS: dict[str, type[Context]] = {"geo": Regions, "topic": Topics, "visual": Visual}
FROM_IMAGE_FILES = ("visual", "latitude", "longitude")


def contexts_of(columns: Collection[str]) -> list[str]:
    """The contexts that items with these columns can have."""
    available = {*columns, *(FROM_IMAGE_FILES if "image" in columns else ())}
    return [name for name, context in CONTEXTS.items() if context.columns_among(available)]


__all__ = ["CONTEXTS", "Context", "Regions", "Topics", "Visual", "contexts_of"]
