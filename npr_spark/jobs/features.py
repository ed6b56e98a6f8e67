"""The `items` table to `item_features` and `context_transforms`."""

import logging
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from npr_spark.config import Config
from npr_spark.features.contexts import (
    CONTEXTS,
    Context,
    contexts_of,
    fit_contexts,
    reads_image_files,
    sample_in_memory,
    transform_items,
)
from npr_spark.image_cache.features import with_image_features
from npr_spark.image_cache.networks import pinned_network
from npr_spark.storage.delta import Rows
from npr_spark.storage.metadata import TableMetadata
from npr_spark.transforms.item_features import fitting_sample, item_features
from npr_spark.workspace import Workspace

LEAST_SAMPLE = min(context.sample_size for context in CONTEXTS.values())

Fitted = dict[str, Context]
log = logging.getLogger(__name__)


def features(workspace: Workspace) -> None:
    """Fit the contexts that the items' columns allow, and write each item's vectors."""
    config, warehouse = workspace.config, workspace.warehouse
    items = warehouse.read("items")
    if not (names := contexts_of(items.columns)):
        log.info("the items have no context")
        return
    network = None
    if reads_image_files(items.columns):
        network = pinned_network(workspace, config.features.images)
        fitted, vectors = _in_spark(
            with_image_features(workspace, items.rows, network), names, config
        )
    elif items.count() > LEAST_SAMPLE:
        fitted, vectors = _in_spark(items.rows, names, config)
    else:
        fitted, vectors = _in_memory(items.to_arrow().sort_by("item"), names, config)

    used = config.features.model_dump(include=set(fitted))
    if network and "visual" in used:
        used["visual"] |= {"network": network.name, "revision": network.revision}
    metadata = TableMetadata(
        lineage=items.lineage,
        settings=used,
        widths={name: context.width for name, context in fitted.items()},
        image_network=network.name if network else None,
        image_revision=network.revision if network else None,
    )
    blobs = pa.array([context.to_bytes() for context in fitted.values()], pa.binary())
    transforms = pa.table({"context": pa.array(list(fitted), pa.string()), "transform": blobs})
    warehouse.write("context_transforms", transforms, metadata)
    warehouse.write("item_features", vectors, metadata)


def _in_spark(items: DataFrame, names: list[str], config: Config) -> tuple[Fitted, Rows]:
    def sample(kind: type[Context]) -> pa.Table:
        return fitting_sample(items, kind, config.seed).toArrow().sort_by("item")

    fitted = fit_contexts(names, sample, config.features)
    return fitted, item_features(items, fitted)


def _in_memory(items: pa.Table, names: list[str], config: Config) -> tuple[Fitted, Rows]:
    """Fit and transform here a catalog that the fit would collect whole anyway."""
    fitted = fit_contexts(
        names, partial(sample_in_memory, items, seed=config.seed), config.features
    )
    return fitted, transform_items(fitted, items)
