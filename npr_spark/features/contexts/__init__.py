"""Contexts: what an item's place, text and pixels add to the model (§5.3)."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from npr_spark.core.array_files import unpack
from npr_spark.core.arrays import from_matrix
from npr_spark.features.contexts.context import Context
from npr_spark.features.contexts.nearby import Nearby
from npr_spark.features.contexts.regions import Regions
from npr_spark.features.contexts.topics import DirichletTopics, Topics
from npr_spark.features.contexts.visual import EncodedVisual, Visual, WholeVisual

if TYPE_CHECKING:
    from npr_spark.features.settings import ContextSettings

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

log = logging.getLogger(__name__)


def fit_contexts(
    names: Iterable[str],
    sample_of: Callable[[type[Context]], pa.Table],
    settings: "ContextSettings",
) -> dict[str, Context]:
    """Fit the named contexts, and leave out any that the items hold too little of.

    `sample_of` returns up to about `sample_size` of the items that have a context, in a fixed
    order, with that context's columns.
    """
    fitted = {}
    for name in names:
        chosen = dict(getattr(settings, name))
        kind = ALTERNATIVES.get(chosen.pop("method", None), CONTEXTS[name])
        sample = sample_of(kind)
        if context := kind.fit(sample, **chosen):
            fitted[name] = context
            log.info("%s: %d dimensions, from %s items", name, context.width, f"{len(sample):,}")
        else:
            log.info("%s: left out, since the items hold too little of it", name)
    return fitted


def sample_in_memory(items: pa.Table, kind: type[Context], seed: int) -> pa.Table:
    """Return at most `kind.sample_size` random items that have the context, in their order."""
    items = items.select(kind.columns_among(items.column_names))
    having = np.flatnonzero(np.any([np.asarray(column.is_valid()) for column in items], axis=0))
    return items.take(np.sort(np.random.default_rng(seed).permutation(having)[: kind.sample_size]))


def transform_items(fitted: Mapping[str, Context], items: pa.Table) -> pa.Table:
    """Return the items' `item` column, and each context's vectors, null where an item lacks it."""
    vectors = {name: from_matrix(*context.transform(items)) for name, context in fitted.items()}
    return pa.table({"item": items["item"], **vectors})


def stored_context(content: bytes) -> Context:
    """Return the context that `to_bytes` stored. Its arrays' names tell its class."""
    arrays = unpack(content)
    kinds = (*CONTEXTS.values(), *ALTERNATIVES.values())
    return next(kind for kind in kinds if {f.name for f in fields(kind)} == set(arrays))(**arrays)


def reads_image_files(columns: Collection[str]) -> bool:
    """Return whether the items' vectors come from image files. Given vectors take precedence."""
    return "image" in columns and "visual" not in columns


def contexts_of(columns: Collection[str]) -> list[str]:
    """Return the contexts that items with these columns can have."""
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
    "fit_contexts",
    "reads_image_files",
    "sample_in_memory",
    "stored_context",
    "transform_items",
]
