"""The `items` table to `item_features` and `context_transforms`."""

import logging

import pyarrow as pa

from npr_spark.features.contexts import contexts_of, fit_contexts, reads_image_files
from npr_spark.image_cache.features import with_image_features
from npr_spark.image_cache.networks import pinned_network
from npr_spark.storage.metadata import TableMetadata
from npr_spark.transforms.item_features import fitting_sample, item_features
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def features(workspace: Workspace) -> None:
    config, warehouse = workspace.config, workspace.warehouse
    items = warehouse.read("items")
    if not (names := contexts_of(items.columns)):
        log.info("the items have no context")
        return
    rows, network = items.rows, None
    if reads_image_files(rows.columns):
        network = pinned_network(workspace, config.features.images)
        rows = with_image_features(workspace, rows, network)
    fitted = fit_contexts(
        names,
        lambda kind: fitting_sample(rows, kind, config.seed).toArrow().sort_by("item"),
        config.features,
    )
    widths = {name: context.width for name, context in fitted.items()}

    used = config.features.model_dump(include=set(fitted))
    if network and "visual" in used:
        used["visual"] |= {"network": network.name, "revision": network.revision}
    metadata = TableMetadata(
        lineage=items.lineage,
        settings=used,
        widths=widths,
        image_network=network.name if network else None,
        image_revision=network.revision if network else None,
    )
    blobs = pa.array([context.to_bytes() for context in fitted.values()], pa.binary())
    transforms = pa.table({"context": pa.array(list(fitted), pa.string()), "transform": blobs})
    warehouse.write("context_transforms", transforms, metadata)
    warehouse.write("item_features", item_features(rows, fitted), metadata)
