"""The tables that `train` reads, pinned as lists of files that any worker can open."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from npr_spark.config.train import Train
from npr_spark.core.arrays import Array, to_matrix
from npr_spark.errors import DataError
from npr_spark.features.contexts import contexts_of
from npr_spark.models.versions.manifest import NETWORK_FILE
from npr_spark.storage.delta import shared_lineage
from npr_spark.storage.metadata import TableMetadata
from npr_spark.storage.parquet_files import READERS, Reader, by_partition, choose_reader, row_groups
from npr_spark.storage.warehouse import Warehouse
from npr_spark.training.data import Chunk, TrainingData, UserAttributes
from npr_spark.training.splits import POSITIVES, Bucket

SPLIT_COLUMNS = ("user_id", "user", "item", "split", "later")
MOST_TUPLES_KEPT = 4_000_000  # about 64 MB


@dataclass(frozen=True)
class TrainingInputs:
    """One version of each table. It can be sent to a worker, and each mapping is by table."""

    files: Mapping[str, Sequence[str]]
    versions: Mapping[str, int]
    metadata: Mapping[str, TableMetadata]
    split_schema: pa.Schema
    tuple_columns: Sequence[str]
    tuple_count: int
    context_widths: Mapping[str, int]
    has_attributes: bool
    reader: str

    @classmethod
    def pin(cls, warehouse: Warehouse, settings: Train) -> Self:
        """Return the latest tables, or raise `DataError` if they do not suit the settings."""
        reader = choose_reader(settings.reader)
        tables = {name: warehouse.read(name) for name in ("items", "split", "tuples")}
        if settings.contexts != [] and contexts_of(tables["items"].columns):
            tables |= {n: warehouse.read(n) for n in ("item_features", "context_transforms")}
        split, tuples = tables["split"], tables["tuples"]
        if tuples.metadata.attributes:
            tables["user_attributes"] = warehouse.read("user_attributes")
        shared_lineage(*tables.values())
        if ("negative" in tuples.columns) != settings.needs_negatives():
            raise DataError(
                f"the tuples are for the {tuples.metadata.recipe} recipe. "
                f"Run sample with train.recipe={settings.recipe}."
            )
        if ("later" in split.columns) != settings.recency:
            raise DataError("train.recency has changed since the likes were split. Run sample.")
        widths = tables["item_features"].metadata.widths if "item_features" in tables else {}
        return cls(
            files={name: warehouse.files(table) for name, table in tables.items()},
            versions={name: table.version for name, table in tables.items()},
            metadata={name: table.metadata for name, table in tables.items()},
            split_schema=pa.schema(field for field in split.schema if field.name in SPLIT_COLUMNS),
            tuple_columns=tuples.columns,
            tuple_count=tuples.count(),
            context_widths=widths,
            has_attributes="user_attributes" in tables,
            reader=reader,
        ).narrowed(settings)

    def context_names(self) -> list[str]:
        """Return the item contexts, and `attributes` if the users have any."""
        return (
            [*self.context_widths, "attributes"] if self.has_attributes else [*self.context_widths]
        )

    def narrowed(self, settings: Train) -> Self:
        """Return the inputs with only the contexts that the settings choose."""
        chosen = settings.settings().choose_contexts(self.context_names(), settings.contexts)
        widths = {name: width for name, width in self.context_widths.items() if name in chosen}
        return replace(self, context_widths=widths, has_attributes="attributes" in chosen)

    def data(self) -> TrainingData:
        """Return the data to fit on. It holds the items' contexts, and streams the likes."""
        numbered = pa.concat_tables(row_groups(self.files["items"], ["item", "item_id"]))
        item_ids = numbered.sort_by("item")["item_id"].combine_chunks()
        sampled, split = self.metadata["tuples"], by_partition(self.files["split"], "bucket")
        users = sampled.sizes["last_user"] + 1

        def bucket(number: int) -> Bucket:
            groups = list(row_groups(split[str(number)], self.split_schema.names))
            rows = pa.concat_tables(groups or [self.split_schema.empty_table()])
            return Bucket(rows, len(item_ids))

        return TrainingData(
            users=users,
            item_ids=item_ids,
            buckets=sampled.buckets,
            bucket=bucket,
            sizes=sampled.sizes,
            contexts=self._contexts(len(item_ids)),
            files={stage: self._tuple_files(stage) for stage in POSITIVES},
            read=self._reader(),
            attributes=self._attributes(users) if self.has_attributes else None,
        )

    def save_transforms(self, folder: Path) -> None:
        """Store the fitted contexts and their image network, which `features` may later change."""
        for group in row_groups(self.files.get("context_transforms", [])):
            for row in group.to_pylist():
                if row["context"] in self.context_widths:
                    folder.mkdir(exist_ok=True)
                    (folder / f"{row['context']}.safetensors").write_bytes(row["transform"])
        if "visual" in self.context_widths:
            metadata = self.metadata["context_transforms"]
            network = metadata.model_dump(include={"image_network", "image_revision"})
            (folder / NETWORK_FILE).write_text(json.dumps(network))

    def _tuple_files(self, stage: str) -> list[tuple[int, str]]:
        files = self.files["tuples"]
        if "stage" in self.tuple_columns:
            files = by_partition(files, "stage")[stage]
        buckets = by_partition(files, "bucket").items()
        return [(int(bucket), file) for bucket, own in buckets for file in own]

    def _reader(self) -> Reader:
        """Return the reader. Few tuples are kept after their first pass: opening it is slow."""
        read = READERS[self.reader]
        if self.tuple_count > MOST_TUPLES_KEPT:
            return read
        chunks_of = cache(lambda file: list(read([file])))

        def read_once(files: Sequence[str]) -> Iterator[Chunk]:
            return (chunk for file in files for chunk in chunks_of(file))

        return read_once

    def _attributes(self, users: int) -> UserAttributes | None:
        """Return None if only users without likes have any."""
        groups = list(row_groups(self.files["user_attributes"]))
        return UserAttributes.of(pa.concat_tables(groups), users) if groups else None

    def _contexts(self, items: int) -> dict[str, Array]:
        widths = self.context_widths
        matrices = {name: np.zeros((items, widths[name]), dtype=np.float32) for name in widths}
        for group in row_groups(self.files.get("item_features", []), ["item", *matrices]):
            for name, matrix in matrices.items():
                matrix[np.asarray(group["item"])] = to_matrix(group[name], widths[name])[0]
        return matrices
