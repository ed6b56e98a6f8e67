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
WORDS = {"tags": pa.list_(pa.string()), "title": pa.string(), "comments": pa.list_(pa.string())}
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
        words = {
            name: pa.array(photos[name], kind) for name, kind in WORDS.items() if name in photos
        }
        lists = self.model.recommend(pa.table({"user_id": owner, **words}))
        return grouped(lists, "user_id", owner, OUTPUTS).set_index(photos.index)


def signature(user_id_type: str, product_id_type: str) -> ModelSignature:
    texts = Array(DataType.string)
    optional = [
        ColSpec(DataType.string, "title", required=False),
        ColSpec(texts, "comments", required=False),
        ColSpec(ID_TYPES[user_id_type], "user_id", required=False),
    ]
    kinds = [Array(ID_TYPES[product_id_type]), Array(DataType.double), texts, Array(texts)]
    return ModelSignature(
        inputs=Schema([ColSpec(texts, "tags"), *optional]),
        outputs=Schema([ColSpec(kind, name) for name, kind in zip(OUTPUTS, kinds, strict=True)]),
    )


def _load_pyfunc(path: str) -> ProductRecommender:
    return ProductRecommender(Path(path))
