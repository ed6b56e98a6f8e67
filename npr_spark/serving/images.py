"""The registered image model. MLflow calls `_load_pyfunc` with the model's folder."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array

from npr_spark.errors import DataError
from npr_spark.filters.listing import Listing
from npr_spark.ids import as_int64
from npr_spark.models.migration import load_item_side
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.serving import spark_batches
from npr_spark.serving.columns import (
    ID_TYPES,
    LIST,
    USER_ID_TYPES,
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
    """Takes a user in each row, and gives each row `item_ids` and `scores`, best first.

    A user whom the model does not know is ranked by `liked`, the latest first, or `attributes`.
    Nothing in `liked` or `exclude` is listed, for any user. A deleted user gets empty lists.
    """

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.load(folder)
        self.items = load_item_side(folder / ITEM_SIDE, self.manifest)
        self.rules = StoredRules(folder, self.items.item_ids, self._obeying)
        self.shard = lru_cache(OPEN_SHARDS)(
            lambda bucket: pq.ParquetFile(folder / shards.shard_file(bucket)).read()
        )

    def predict(self, users: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a row of `item_ids` and `scores` for each row of users. `params` may give `k`."""
        k, ids = list_length(params, self.manifest.k), user_ids(users)
        liked, excluded = id_lists(users, "liked"), id_lists(users, "exclude")
        attributes = lists_in(users, "attributes", pa.string())
        if (None, None, None) in zip(ids, liked, attributes.to_pylist(), strict=True):
            raise DataError("a row has no user_id, and no `liked` or `attributes` either")
        listing, items = self.rules.current()
        stored = (filter(self._may_be_an_item, each) for each in listing.barred(ids))
        barred = [[*own, *(given or ())] for own, given in zip(stored, excluded, strict=True)]
        given = {
            "liked": self._item_lists(liked, "liked"),
            "exclude": self._item_lists(barred, "exclude"),
            "attributes": attributes,
        }
        kind = pa.type_for_alias(self.manifest.user_id_type)
        rows = shards.rows_of(
            [typed_id(x, kind, "user_id") for x in ids], self.manifest, self.shard
        )
        for name, column in given.items():
            if len(column.values):  # looking none up among the items would still take time
                rows = rows.append_column(name, column)
        lists = items.recommend(items.with_stored_likes(rows), k)
        is_deleted = np.array(list(map(listing.is_deleted, ids)), dtype=bool)
        lists = lists.filter(~is_deleted[np.asarray(lists["row"])])
        outputs = {"item_ids": "item_id", "scores": "score"}
        return grouped(lists, "row", np.arange(len(users)), outputs).set_index(users.index)

    def _obeying(self, listing: Listing) -> ItemSide:
        ids = self.items.item_ids
        rules = Constraints(listing.allows(ids), listing.owner_numbers(ids), listing.per_owner)
        return replace(self.items, rules=rules)

    def _may_be_an_item(self, text: str) -> bool:
        return self.items.item_ids.type == pa.string() or as_int64(text) is not None

    def _item_lists(self, lists: Iterable[list[str] | None], name: str) -> pa.ListArray:
        kind = self.items.item_ids.type
        typed = [[typed_id(item, kind, name) for item in each or ()] for each in lists]
        return pa.array(typed, pa.list_(kind))


def signature(manifest: Manifest) -> ModelSignature:
    """Return the model's signature. It has two outputs: `spark_udf` fails on a lone array."""
    items = Array(ID_TYPES[manifest.item_id_type])
    lists = dict.fromkeys([*["attributes"] * manifest.attributes, "liked", "exclude"], LIST)
    return ModelSignature(
        inputs=optional_inputs({"user_id": USER_ID_TYPES[manifest.user_id_type], **lists}),
        outputs=Schema([ColSpec(items, "item_ids"), ColSpec(Array(DataType.double), "scores")]),
        params=length_parameter(manifest.k),
    )


def _load_pyfunc(path: str) -> ImageRecommender:
    spark_batches.remember_in_a_worker()
    return ImageRecommender(Path(path))
