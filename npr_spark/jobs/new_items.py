"""The `new_items` table: the contexts of items that came after a model was trained."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.core.contexts import Context, stored_context
from npr_spark.jobs.image_files import with_image_features
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.model_files import ModelFiles
from npr_spark.transforms.item_features import item_features


def write_new_items(workspace: Workspace, files: ModelFiles, items: DataFrame) -> tuple[str, ...]:
    """Writes the contexts of the items that the model lacks, through its own transforms."""
    widths = files.manifest().contexts
    known = workspace.spark.createDataFrame(pa.table({"item_id": files.item_ids()}))
    if not widths or (new := items.join(known, "item_id", "anti")).isEmpty():
        return ()
    new, fitted = with_image_features(workspace, new), dict[str, Context]()
    for name in widths:
        with files.local(f"contexts/{name}.safetensors") as file:
            if (context := stored_context(file.read_bytes())).columns_among(new.columns):
                fitted[name] = context
    if not fitted:
        return ()
    lacking = {name: F.lit(None).cast("array<float>") for name in widths if name not in fitted}
    rows = item_features(new, fitted).where(F.coalesce(*fitted).isNotNull()).withColumns(lacking)
    rows = rows.join(new.select("item", "item_id"), "item").select("item_id", *widths)
    workspace.warehouse.write("new_items", rows, {})
    return tuple(workspace.warehouse.files(workspace.warehouse.read("new_items")))
