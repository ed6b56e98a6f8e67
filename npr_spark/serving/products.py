"""The registered product model. MLflow calls `_load_pyfunc` with the model's folder."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import AnyType, Array
from numpy.typing import NDArray

from npr_spark.errors import DataError
from npr_spark.products.model import ProductModel
from npr_spark.serving import spark_batches
from npr_spark.serving.columns import (
    ID_TYPES,
    LIST,
    grouped,
    id_lists,
    length_parameter,
    list_length,
    lists_in,
    optional_inputs,
    typed_id,
    user_ids,
)
from npr_spark.serving.stored_rules import StoredRules

FOLDER = "products"
WORDS = {"tags": pa.list_(pa.string()), "title": pa.string(), "comments": pa.list_(pa.string())}
PHOTO = pa.struct(WORDS)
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
    """Takes a photo's words or a user's `photos` in each row, and gives each row a list.

    Rows with the same `user_id` count together, and get the same list. Nothing that any of them
    has in `exclude` is listed. A deleted user gets empty lists.
    """

    def __init__(self, folder: Path) -> None:
        self.model = ProductModel.load(folder / FOLDER)
        self.rules = StoredRules(
            folder,
            self.model.parts.candidates.ids,
            lambda listing: self.model.restricted_to(listing.items["item_id"]),
        )

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a row of lists for each row, with the columns of `OUTPUTS`."""
        if not {*WORDS, "photos"}.intersection(rows):
            raise DataError(f"there is no column among {', '.join(WORDS)} and photos")
        k, ids = list_length(params, self.model.settings.k), user_ids(rows)
        users = pd.factorize(np.array(ids, object))[0]
        # A row with no id is a user of its own.
        owners = np.where(users >= 0, users, np.arange(len(rows)) + len(rows))
        listing, model = self.rules.current()
        excluded, kind = defaultdict[object, set[object]](set), model.parts.candidates.ids.type
        per_row = zip(owners.tolist(), id_lists(rows, "exclude"), listing.barred(ids), strict=True)
        for owner, given, barred in per_row:
            excluded[owner].update(typed_id(product, kind, "exclude") for product in given or ())
            excluded[owner].update(barred)
        photos = _photos(rows, owners)
        deleted = owners[np.array(list(map(listing.is_deleted, ids)), dtype=bool)]
        lists = model.recommend(photos.filter(~np.isin(photos["user_id"], deleted)), excluded, k)
        return grouped(lists, "user_id", owners, OUTPUTS).set_index(rows.index)


def _photos(rows: pd.DataFrame, owners: NDArray[np.int64]) -> pa.Table:
    """Return each row's `photos`, or else the row itself, with its owner as `user_id`."""
    titles = pa.array(rows.get("title", [None] * len(rows)), pa.string(), from_pandas=True)
    tags, comments = (lists_in(rows, name, pa.string()) for name in ("tags", "comments"))
    several = lists_in(rows, "photos", PHOTO)
    alone = np.array(several.is_null(), bool)
    single = pa.table([tags, titles, comments], list(WORDS)).filter(alone)
    photos = pa.concat_tables([single, pa.table(several.flatten().flatten(), list(WORDS))])
    row = np.r_[np.flatnonzero(alone), np.asarray(several.value_parent_indices())]
    return photos.append_column("user_id", pa.array(owners[row]))


def signature(model: ProductModel) -> ModelSignature:
    """Return MLflow's signature of a model."""
    texts = Array(DataType.string)
    products = Array(ID_TYPES[str(model.parts.candidates.ids.type)])
    inputs = {"tags": LIST, "title": DataType.string, "comments": LIST}
    inputs |= {"user_id": AnyType(), "exclude": LIST, "photos": LIST}
    kinds = [products, Array(DataType.double), texts, Array(texts)]
    return ModelSignature(
        inputs=optional_inputs(inputs),
        outputs=Schema([ColSpec(kind, name) for name, kind in zip(OUTPUTS, kinds, strict=True)]),
        params=length_parameter(model.settings.k),
    )


def _load_pyfunc(path: str) -> ProductRecommender:
    spark_batches.remember_in_a_worker()
    return ProductRecommender(Path(path))
