"""The `new_items` table: the contexts of items that came after a model was trained."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from mlflow import MlflowException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.core.pretrained import NetworkVersion
from npr_spark.errors import ConfigError
from npr_spark.features.contexts import FROM_IMAGE_FILES, reads_image_files, stored_context
from npr_spark.image_cache.features import with_image_features
from npr_spark.image_cache.networks import only_revision
from npr_spark.models.versions.manifest import NETWORK_FILE
from npr_spark.storage.delta import Table
from npr_spark.storage.model_files import ModelFiles
from npr_spark.transforms.item_features import item_features
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def write_new_items(workspace: Workspace, files: ModelFiles, items: Table) -> tuple[str, ...]:
    """Write the contexts of the items that the model lacks, and return the table's files.

    They come from the model's own image network and transforms.
    """
    if not (widths := files.manifest().contexts):
        return ()
    ids = items.to_arrow(["item_id"])
    new_ids = ids.filter(pc.invert(pc.is_in(ids["item_id"], files.item_ids())))
    if not len(new_ids):
        return ()
    new = items.rows.join(workspace.spark.createDataFrame(new_ids), "item_id", "semi")
    contexts = {name: stored_context(_stored(files, f"{name}.safetensors")) for name in widths}
    if any(context.columns_among(FROM_IMAGE_FILES) for context in contexts.values()):
        new = _with_visual_columns(workspace, files, new, items.rows)
    fitted = {name: each for name, each in contexts.items() if each.columns_among(new.columns)}
    if not fitted:
        return ()
    lacking = {name: F.lit(None).cast("array<float>") for name in widths if name not in fitted}
    rows = item_features(new, fitted).where(F.coalesce(*fitted).isNotNull()).withColumns(lacking)
    rows = rows.join(new.select("item", "item_id"), "item").select("item_id", *widths)
    workspace.warehouse.write("new_items", rows)
    return tuple(workspace.warehouse.files(workspace.warehouse.read("new_items")))


def _with_visual_columns(
    workspace: Workspace, files: ModelFiles, new: DataFrame, items: DataFrame
) -> DataFrame:
    """Return the new items with their files' positions, and `visual` only if it fits the model."""
    from_files = reads_image_files(new.columns)
    catalog_files = items.select("image").dropna().distinct().count() if from_files else 0
    if "visual" in files.manifest().contexts:
        try:
            record = _network_record(workspace, files)
            if from_files:
                network = _own_network(workspace, record)
                return with_image_features(workspace, new, network, catalog_files)
            if record.get("image_network"):
                raise ConfigError("it was trained on image files, and the items now have none")
            return new  # the source gives the vectors, as it did for training
        except ConfigError as error:
            log.warning("new items get no visual context until the model is retrained: %s", error)
    if not {"geo", "nearby"}.isdisjoint(files.manifest().contexts):
        new = with_image_features(workspace, new, catalog_files=catalog_files)
    return new.drop("visual")


def _own_network(workspace: Workspace, record: Mapping[str, Any]) -> NetworkVersion:
    """Return the network that made a model's visual vectors, or raise `ConfigError`."""
    name, revision = record.get("image_network"), record.get("image_revision")
    if name and not revision:
        revision = only_revision(workspace, name)
    if not (name and revision):
        raise ConfigError("it is not known which image network made its vectors")
    todays = workspace.config.features.images.network
    moved = todays != name and Path(todays).is_dir()
    if moved and (found := NetworkVersion.resolve(todays)).revision == revision:
        return found
    return NetworkVersion(name, revision)


def _network_record(workspace: Workspace, files: ModelFiles) -> Mapping[str, Any]:
    """Return a model's `image_network` and `image_revision`, as far as they are known.

    If it stored none, `context_transforms` tells them for as long as it holds the same transform.
    """
    try:
        return json.loads(_stored(files, NETWORK_FILE))
    except (OSError, MlflowException):
        table = workspace.warehouse.find("context_transforms")
    if table is None:
        return {}
    transforms = table.to_arrow(["transform"], {"context": ["visual"]})["transform"].to_pylist()
    is_same = _stored(files, "visual.safetensors") in transforms
    return table.metadata.model_dump() if is_same else {}


def _stored(files: ModelFiles, name: str) -> bytes:
    with files.local(f"contexts/{name}") as file:
        return file.read_bytes()
