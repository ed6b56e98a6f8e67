"""Contexts: what an item's place, text and pixels add to the model (§5.3)."""

from collections.abc import Collection
from dataclasses import fields

import safetensors.numpy

from npr_spark.features.contexts.context import Context
from npr_spark.features.contexts.nearby import Nearby
from npr_spark.features.contexts.regions import Regions
from npr_spark.features.contexts.topics import DirichletTopics, Topics
from npr_spark.features.contexts.visual import EncodedVisual, Visual, WholeVisual

CONTEXTS: dict[str, type[Context]] = {
    "geo": Regions,
    "nearby": Nearby,
    "topic": Topics,
    "visual": Visual,
}
ALTERNATIVES: dict[str | None, type[Context]] = {
    "lda": DirichletTopics,
    "autoencoder": EncodedVisual,
    "unreduced": WholeVisual,
}
FROM_IMAGE_FILES = ("visual", "latitude", "longitude")


def context_class(name: str, method: str | None = None) -> type[Context]:
    return ALTERNATIVES.get(method, CONTEXTS[name])


def stored_context(data: bytes) -> Context:
    """Each class has fields of its own."""
    names, kinds = safetensors.numpy.load(data).keys(), (*CONTEXTS.values(), *ALTERNATIVES.values())
    return next(kind for kind in kinds if {f.name for f in fields(kind)} == names).from_bytes(data)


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
    "context_class",
    "contexts_of",
    "reads_image_files",
    "stored_context",
]
