"""A stored model's item side as today's catalog and filters leave it."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from uuid import uuid4

import pyarrow as pa

from npr_spark.core.arrays import to_matrix
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.storage.model_files import ModelFiles
from npr_spark.storage.parquet_files import row_groups


@dataclass(frozen=True)
class TodaysItems:
    """Loads the item side when called. It is sent with every task, and a worker loads it once."""

    files: ModelFiles
    device: str
    new_item_files: tuple[str, ...] = ()
    rules: Constraints = field(default_factory=Constraints, compare=False)
    token: str = field(default_factory=lambda: uuid4().hex)

    def __call__(self) -> ItemSide:
        return _loaded(self)

    def item_ids(self) -> pa.Array:
        """Return the model's item ids, and then those of the new items."""
        return pa.concat_arrays(
            [
                self.files.item_ids(),
                *(x["item_id"].combine_chunks() for x in self.new_rows(["item_id"])),
            ]
        )

    def new_rows(self, columns: list[str] | None = None) -> list[pa.Table]:
        """Return the new items' rows, by row group."""
        return list(row_groups(self.new_item_files, columns))


@lru_cache(maxsize=1)
def _loaded(today: TodaysItems) -> ItemSide:
    items = today.files.item_side(today.device)
    if groups := today.new_rows():
        new, widths = pa.concat_tables(groups), today.files.manifest().contexts
        contexts = {name: to_matrix(new[name], width)[0] for name, width in widths.items()}
        items = items.with_items(new["item_id"].combine_chunks(), contexts)
    return replace(items, rules=today.rules)
