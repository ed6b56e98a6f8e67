"""The registered product model. MLflow calls `_load_pyfunc` with the model's folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from npr_spark.core.products.model import ProductModel
from npr_spark.serving.columns import ID_TYPES, grouped

FOLDER = "products"
PACKAGES = (
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scikit-learn",
    "scipy",
)
OUTPUTS = {
    "product_ids": "product_id",
    "scores": "score",
    "topics": "topic",
    "evidence": "evidence",
}


class ProductRecommender:
    """Takes a photo's `tags` in each row, and gives each row a list, best first.

    Rows with the same `user_id` are one user's photos, and get the same list.
    """

    def __init__(self, folder: Path) -> None:
        self.model = ProductModel.load(folder / FOLDER)

    def predict(self, photos: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        owner = np.arange(len(photos))
        if "user_id" in photos:
            named = pd.factorize(photos["user_id"])[0]
            owner = np.where(named >= 0, named, owner + len(photos))
        columns = {"user_id": owner, "tags": pa.array(photos["tags"], pa.list_(pa.string()))}
        if "title" in photos:
            columns["title"] = pa.array(photos["title"], pa.string())
        lists = self.model.recommend(pa.table(columns))
        return grouped(lists, "user_id", owner, OUTPUTS).set_index(photos.index)


def signature(product_id_type: str) -> ModelSignature:
    texts = Array(DataType.string)
    optional = [ColSpec(DataType.string, name, required=False) for name in ("title", "user_id")]
    kinds = [Array(ID_TYPES[product_id_type]), Array(DataType.double), texts, Array(texts)]
    return ModelSignature(
        inputs=Schema([ColSpec(texts, "tags"), *optional]),
        outputs=Schema([ColSpec(kind, name) for name, kind in zip(OUTPUTS, kinds, strict=True)]),
    )


def _load_pyfunc(path: str) -> ProductRecommender:
    return ProductRecommender(Path(path))
