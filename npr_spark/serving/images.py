"""The registered image model. MLflow calls `_load_pyfunc` with the model's folder."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array

from npr_spark.core.versions import shards
from npr_spark.core.versions.item_side import ItemSide
from npr_spark.core.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.errors import DataError
from npr_spark.serving.columns import ID_TYPES, grouped

OPEN_SHARDS = 64
PACKAGES = (
    "faiss-cpu",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "safetensors",
    "scipy",
    "torch",
)


class ImageRecommender:
    """Takes user ids, and gives one row for each: `item_ids` and `scores`, best first.

    An `attributes` column describes the users whom the model does not know.
    """

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.load(folder)
        self.items = ItemSide.load(folder / ITEM_SIDE)
        self.shard = lru_cache(OPEN_SHARDS)(
            lambda bucket: pq.ParquetFile(folder / shards.shard_file(bucket)).read()
        )

    def predict(self, users: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        k = int((params or {}).get("k", self.manifest.k))
        if k < 1:
            raise DataError(f"k must be at least 1, not {k}")
        if users["user_id"].isna().any():
            raise DataError("a user_id is missing")
        rows = shards.rows_of(users["user_id"].tolist(), self.manifest, self.shard)
        if "attributes" in users:
            attributes = pa.array(users["attributes"], pa.list_(pa.string()))
            rows = rows.append_column("attributes", attributes)
        lists = self.items.recommend(rows, k)
        outputs = {"item_ids": "item_id", "scores": "score"}
        return grouped(lists, "row", np.arange(len(users)), outputs).set_index(users.index)


def signature(manifest: Manifest) -> ModelSignature:
    """Two output columns: `spark_udf` fails on a lone array of structs."""
    items = ColSpec(Array(ID_TYPES[manifest.item_id_type]), "item_ids")
    inputs = [ColSpec(ID_TYPES[manifest.user_id_type], "user_id")]
    if manifest.attributes:
        inputs.append(ColSpec(Array(DataType.string), "attributes", required=False))
    return ModelSignature(
        inputs=Schema([*inputs]),
        outputs=Schema([items, ColSpec(Array(DataType.double), "scores")]),
        params=ParamSchema([ParamSpec("k", DataType.long, manifest.k)]),
    )


def _load_pyfunc(path: str) -> ImageRecommender:
    return ImageRecommender(Path(path))
