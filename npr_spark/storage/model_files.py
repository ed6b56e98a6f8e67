"""Reaching a stored model's files, from the driver or from an executor."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyarrow as pa
import pyarrow.parquet as pq

from npr_spark.environment import is_volume
from npr_spark.models.versions import manifest, shards
from npr_spark.models.versions.manifest import ITEM_SIDE, ITEMS_FILE, Manifest

if TYPE_CHECKING:
    from npr_spark.models.versions.item_side import ItemSide

Model = TypeVar("Model")


@dataclass(frozen=True)
class ModelFiles:
    """A model folder among a run's artifacts. Small enough to send with every task."""

    uri: str
    tracking_uri: str

    def manifest(self) -> Manifest:
        """Return the model's description, or raise if its format is unknown."""
        with self.local(manifest.FILE) as file:
            return Manifest.load(file.parent)

    def item_side(self, device: str = "cpu") -> "ItemSide":
        """Return all of the model but its users. A process loads it once."""
        return _item_side(self, device)

    def catalog(self) -> pa.Table:
        """Return each item's `item_id` and number of `likes`, without loading the model."""
        with self.local(f"{ITEM_SIDE}/{ITEMS_FILE}") as file:
            return pq.ParquetFile(file).read()

    def item_ids(self) -> pa.Array:
        """Return the items' ids, in the model's order."""
        return self.catalog()["item_id"].combine_chunks()

    def rows_of(self, user_ids: Sequence[str | int]) -> pa.Table:
        """Return these users' shard rows in the order asked, with nulls for unknown users."""
        return shards.rows_of(user_ids, self.manifest(), self.shard)

    def shard(self, bucket: int) -> pa.Table:
        """Return the rows of one bucket's users."""
        with self.local(shards.shard_file(bucket)) as file:
            return pq.ParquetFile(file).read()

    def local_path(self) -> Path | None:
        """Return where the files are on this machine, or None if they have to be downloaded."""
        uri = path if is_volume(path := self.uri.removeprefix("dbfs:")) else self.uri
        parts = urlparse(uri)
        if parts.scheme == "file":
            return Path(url2pathname(parts.path))
        return None if parts.scheme else Path(uri)

    @contextmanager
    def local(self, name: str) -> Iterator[Path]:
        """Yield the path of a file or folder of the model, downloaded if it is not here."""
        if here := self.local_path():
            yield here / name
            return
        import mlflow.artifacts  # over a second to import, in every worker

        with tempfile.TemporaryDirectory() as folder:
            yield Path(
                mlflow.artifacts.download_artifacts(
                    f"{self.uri}/{name}", dst_path=folder, tracking_uri=self.tracking_uri
                )
            )


@lru_cache(maxsize=1)
def _item_side(files: ModelFiles, device: str) -> "ItemSide":
    from npr_spark.models.migration import load_item_side  # only the weights need PyTorch

    with files.local(ITEM_SIDE) as folder:
        return load_item_side(folder, files.manifest(), device)


@lru_cache(maxsize=1)
def loaded(files: ModelFiles, name: str, load: Callable[[Path], Model]) -> Model:
    """Return a part of a model, which each process loads once."""
    with files.local(name) as folder:
        return load(folder)
