"""The tables that `train` reads, pinned and opened without Spark."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from npr_spark.config.schema import Train
from npr_spark.core.arrays import Array, to_matrix
from npr_spark.core.contexts import CONTEXTS, contexts_of
from npr_spark.core.training.data import Chunk, TrainingData
from npr_spark.core.training.splits import Bucket, Stage
from npr_spark.errors import DataError
from npr_spark.storage.parquet_files import by_partition, choose_reader, row_groups
from npr_spark.storage.warehouse import Warehouse, shared_lineage
from npr_spark.transforms.arrow_udfs import arrow_schema


class TrainingInputs:
    def __init__(self, warehouse: Warehouse, settings: Train) -> None:
        self.reader_name, self._reader = choose_reader(settings.reader)
        self.tables = {name: warehouse.read(name) for name in ("items", "split", "tuples")}
        items, split, tuples = self.tables.values()
        if settings.contexts != [] and contexts_of(items.rows.columns):
            self.tables |= {n: warehouse.read(n) for n in ("item_features", "context_transforms")}
        shared_lineage(*self.tables.values())
        self.notes = tuples.notes
        if self.notes["recipe"] != settings.recipe:
            raise DataError(
                f"the tuples are for the {self.notes['recipe']} recipe. "
                f"Run sample with train.recipe={settings.recipe}."
            )
        numbered = pa.concat_tables(row_groups(items.files(), ["item", "item_id"]))
        self.item_ids = numbered.sort_by("item")["item_id"].combine_chunks()
        self.split_schema = arrow_schema(split.rows, "user_id", "user", "item", "split")
        self._split_files = by_partition(split.files(), "bucket")
        self._tuple_files = by_partition(tuples.files(), "stage")
        self.data = TrainingData(
            users=self.notes["sizes"]["last_user"] + 1,
            items=len(self.item_ids),
            contexts=self._contexts(settings),
            tuples=self._tuples,
        )

    def buckets(self) -> Iterator[Bucket]:
        for number in range(self.notes["buckets"]):
            groups = list(row_groups(self._split_files[str(number)], self.split_schema.names))
            rows = pa.concat_tables(groups or [self.split_schema.empty_table()])
            yield Bucket(rows, len(self.item_ids))

    def save_transforms(self, folder: Path) -> None:
        """Copy the fitted contexts, so that a later `features` cannot change a model."""
        if not self.data.contexts:
            return
        folder.mkdir()
        for group in row_groups(self.tables["context_transforms"].files()):
            for row in group.to_pylist():
                if row["context"] in self.data.contexts:
                    (folder / f"{row['context']}.safetensors").write_bytes(row["transform"])

    def _tuples(self, stage: Stage, rng: np.random.Generator | None) -> Iterator[Chunk]:
        files = self._tuple_files[stage]
        return self._reader([files[i] for i in rng.permutation(len(files))] if rng else files)

    def _contexts(self, settings: Train) -> dict[str, Array]:
        features = self.tables.get("item_features")
        widths = features.notes["widths"] if features else {}
        chosen = settings.contexts
        if chosen is None:
            chosen = [n for n in widths if settings.recipe != "paper" or CONTEXTS[n].in_paper]
        if missing := [name for name in chosen if name not in widths]:
            raise DataError(f"train.contexts names {missing[0]}, which the items do not have")
        matrices = {
            name: np.zeros((len(self.item_ids), width), dtype=np.float32)
            for name, width in widths.items()
            if name in chosen
        }
        for group in row_groups(features.files() if features else [], ["item", *matrices]):
            for name, matrix in matrices.items():
                matrix[np.asarray(group["item"])] = to_matrix(group[name], widths[name])[0]
        return matrices
