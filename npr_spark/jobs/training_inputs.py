"""The tables that `train` reads, pinned as lists of files that any worker can open."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from npr_spark.config.schema import Train
from npr_spark.core.arrays import Array, to_matrix
from npr_spark.core.contexts import CONTEXTS, contexts_of
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.splits import POSITIVES, Bucket
from npr_spark.core.training.team import Team
from npr_spark.errors import DataError
from npr_spark.storage.parquet_files import READERS, by_partition, choose_reader, row_groups
from npr_spark.storage.warehouse import Warehouse, shared_lineage
from npr_spark.transforms.arrow_udfs import arrow_schema


@dataclass(frozen=True)
class TrainingInputs:
    """Each mapping is by table."""

    files: Mapping[str, Sequence[str]]
    versions: Mapping[str, int]
    notes: Mapping[str, Mapping[str, Any]]
    split_schema: pa.Schema
    tuple_columns: Sequence[str]
    context_widths: Mapping[str, int]
    reader: str

    @classmethod
    def pin(cls, warehouse: Warehouse, settings: Train) -> Self:
        reader = choose_reader(settings.reader)
        tables = {name: warehouse.read(name) for name in ("items", "split", "tuples")}
        if settings.contexts != [] and contexts_of(tables["items"].rows.columns):
            tables |= {n: warehouse.read(n) for n in ("item_features", "context_transforms")}
        shared_lineage(*tables.values())
        if (recipe := tables["tuples"].notes["recipe"]) != settings.recipe:
            raise DataError(
                f"the tuples are for the {recipe} recipe. "
                f"Run sample with train.recipe={settings.recipe}."
            )
        widths = tables["item_features"].notes["widths"] if "item_features" in tables else {}
        return cls(
            files={name: table.files() for name, table in tables.items()},
            versions={name: table.version for name, table in tables.items()},
            notes={name: table.notes for name, table in tables.items()},
            split_schema=arrow_schema(tables["split"].rows, "user_id", "user", "item", "split"),
            tuple_columns=tables["tuples"].rows.columns,
            context_widths=_chosen(widths, settings),
            reader=reader,
        )

    def item_ids(self) -> pa.Array:
        numbered = pa.concat_tables(row_groups(self.files["items"], ["item", "item_id"]))
        return numbered.sort_by("item")["item_id"].combine_chunks()

    def data(self, items: int) -> TrainingData:
        tuples = self.files["tuples"]
        staged = "stage" in self.tuple_columns
        stages = by_partition(tuples, "stage") if staged else dict.fromkeys(POSITIVES, tuples)
        return TrainingData(
            users=self.notes["tuples"]["sizes"]["last_user"] + 1,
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
        )

    def buckets(self, items: int, team: Team) -> Iterator[tuple[int, Bucket]]:
        files = by_partition(self.files["split"], "bucket")
        for number in filter(team.owns, range(self.notes["tuples"]["buckets"])):
            groups = list(row_groups(files[str(number)], self.split_schema.names))
            yield (
                number,
                Bucket(pa.concat_tables(groups or [self.split_schema.empty_table()]), items),
            )

    def save_transforms(self, folder: Path) -> None:
        """Copy the fitted contexts, so that a later `features` cannot change a model."""
        for group in row_groups(self.files.get("context_transforms", [])):
            for row in group.to_pylist():
                if row["context"] in self.context_widths:
                    folder.mkdir(exist_ok=True)
                    (folder / f"{row['context']}.safetensors").write_bytes(row["transform"])

    def _contexts(self, items: int) -> dict[str, Array]:
        widths = self.context_widths
        matrices = {name: np.zeros((items, widths[name]), dtype=np.float32) for name in widths}
        for group in row_groups(self.files.get("item_features", []), ["item", *matrices]):
            for name, matrix in matrices.items():
                matrix[np.asarray(group["item"])] = to_matrix(group[name], widths[name])[0]
        return matrices


def _chosen(widths: Mapping[str, int], settings: Train) -> dict[str, int]:
    chosen: Sequence[str] | None = settings.contexts
    if chosen is None:
        chosen = [n for n in widths if settings.recipe != "paper" or CONTEXTS[n].in_paper]
    if missing := [name for name in chosen if name not in widths]:
        raise DataError(f"train.contexts names {missing[0]}, which the items do not have")
    return {name: width for name, width in widths.items() if name in chosen}
