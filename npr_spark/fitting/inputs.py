"""The tables that `train` reads, pinned as lists of files that any worker can open."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from npr_spark.config.train import Train
from npr_spark.core.arrays import Array, indicator, listed_among, to_matrix
from npr_spark.errors import DataError
from npr_spark.features.contexts import CONTEXTS, contexts_of
from npr_spark.models.attributes import UserAttributes
from npr_spark.models.recipes.presets import WITHOUT_ITEM_CONTEXTS
from npr_spark.models.versions.manifest import NETWORK_FILE
from npr_spark.storage.parquet_files import READERS, by_partition, choose_reader, row_groups
from npr_spark.storage.warehouse import Warehouse, shared_lineage
from npr_spark.training.data import TrainingData
from npr_spark.training.process_group import ProcessGroup
from npr_spark.training.splits import POSITIVES, Bucket
from npr_spark.transforms.arrow_udfs import arrow_schema
from npr_spark.transforms.split import order


@dataclass(frozen=True)
class TrainingInputs:
    """Each mapping is by table."""

    files: Mapping[str, Sequence[str]]
    versions: Mapping[str, int]
    notes: Mapping[str, Mapping[str, Any]]
    split_schema: pa.Schema
    tuple_columns: Sequence[str]
    context_widths: Mapping[str, int]
    has_attributes: bool
    reader: str

    @classmethod
    def pin(cls, warehouse: Warehouse, settings: Train) -> Self:
        reader = choose_reader(settings.reader)
        tables = {name: warehouse.read(name) for name in ("items", "split", "tuples")}
        if settings.contexts != [] and contexts_of(tables["items"].rows.columns):
            tables |= {n: warehouse.read(n) for n in ("item_features", "context_transforms")}
        split, tuples = tables["split"].rows, tables["tuples"]
        if tuples.notes.get("attributes"):
            tables["user_attributes"] = warehouse.read("user_attributes")
        shared_lineage(*tables.values())
        if ("negative" in tuples.rows.columns) != settings.needs_negatives():
            raise DataError(
                f"the tuples are for the {tuples.notes['recipe']} recipe. "
                f"Run sample with train.recipe={settings.recipe}."
            )
        if bool(order(split)) != bool(settings.recency):
            raise DataError("train.recency has changed since the likes were split. Run sample.")
        widths = tables["item_features"].notes["widths"] if "item_features" in tables else {}
        return cls(
            files={name: warehouse.files(table) for name, table in tables.items()},
            versions={name: table.version for name, table in tables.items()},
            notes={name: table.notes for name, table in tables.items()},
            split_schema=arrow_schema(split, "user_id", "user", "item", "split", *order(split)),
            tuple_columns=tuples.rows.columns,
            context_widths=widths,
            has_attributes="user_attributes" in tables,
            reader=reader,
        ).narrowed(settings)

    def narrowed(self, settings: Train) -> Self:
        """With only the contexts that the settings choose."""
        available = [*self.context_widths, *["attributes"] * self.has_attributes]
        chosen: Sequence[str] | None = settings.contexts
        if chosen is None:
            chosen = [name for name in available if _suits(name, settings.recipe)]
        if missing := [name for name in chosen if name not in available]:
            raise DataError(f"train.contexts names {missing[0]}, which the data does not have")
        widths = {name: width for name, width in self.context_widths.items() if name in chosen}
        return replace(self, context_widths=widths, has_attributes="attributes" in chosen)

    def item_ids(self) -> pa.Array:
        numbered = pa.concat_tables(row_groups(self.files["items"], ["item", "item_id"]))
        return numbered.sort_by("item")["item_id"].combine_chunks()

    def data(self, items: int) -> TrainingData:
        tuples, users = self.files["tuples"], self.notes["tuples"]["sizes"]["last_user"] + 1
        staged = "stage" in self.tuple_columns
        stages = by_partition(tuples, "stage") if staged else dict.fromkeys(POSITIVES, tuples)
        return TrainingData(
            users=users,
            items=items,
            buckets=self.notes["tuples"]["buckets"],
            contexts=self._contexts(items),
            files={
                stage: [
                    (int(bucket), file)
                    for bucket, files in by_partition(stages[stage], "bucket").items()
                    for file in files
                ]
                for stage in POSITIVES
            },
            read=READERS[self.reader],
            attributes=self._attributes(users) if self.has_attributes else None,
        )

    def buckets(self, items: int, group: ProcessGroup) -> Iterator[tuple[int, Bucket]]:
        numbers = filter(group.owns, range(self.notes["tuples"]["buckets"]))
        return ((number, self.bucket(number, items)) for number in numbers)

    def bucket(self, number: int, items: int) -> Bucket:
        groups = list(row_groups(self._split_files[str(number)], self.split_schema.names))
        return Bucket(pa.concat_tables(groups or [self.split_schema.empty_table()]), items)

    def save_transforms(self, folder: Path) -> None:
        """Store the fitted contexts and their image network, which `features` may later change."""
        for group in row_groups(self.files.get("context_transforms", [])):
            for row in group.to_pylist():
                if row["context"] in self.context_widths:
                    folder.mkdir(exist_ok=True)
                    (folder / f"{row['context']}.safetensors").write_bytes(row["transform"])
        if "visual" in self.context_widths:
            notes = self.notes["context_transforms"]
            network = {key: notes.get(key) for key in ("image_network", "image_revision")}
            (folder / NETWORK_FILE).write_text(json.dumps(network))

    @cached_property
    def _split_files(self) -> dict[str, list[str]]:
        return by_partition(self.files["split"], "bucket")

    def _attributes(self, users: int) -> UserAttributes | None:
        """None if only users without likes have any."""
        groups = list(row_groups(self.files["user_attributes"]))
        rows = pa.concat_tables(groups) if groups else None
        if not rows or not len(values := pc.list_flatten(rows["attributes"]).unique().sort()):
            return None
        held, user = listed_among(rows["attributes"], values).tocoo(), np.asarray(rows["user"])
        return UserAttributes(values, indicator(user[held.row], held.col, (users, len(values))))

    def _contexts(self, items: int) -> dict[str, Array]:
        widths = self.context_widths
        matrices = {name: np.zeros((items, widths[name]), dtype=np.float32) for name in widths}
        for group in row_groups(self.files.get("item_features", []), ["item", *matrices]):
            for name, matrix in matrices.items():
                matrix[np.asarray(group["item"])] = to_matrix(group[name], widths[name])[0]
        return matrices


def _suits(context: str, recipe: str) -> bool:
    if recipe == "default" or context not in CONTEXTS:
        return True
    return recipe not in WITHOUT_ITEM_CONTEXTS and CONTEXTS[context].in_paper
