"""A registered model's rules, which a takedown may replace while the model is being served."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

import pyarrow as pa

from npr_spark.filters.listing import LISTING_FILE, Listing

Model = TypeVar("Model")


class StoredRules(Generic[Model]):
    """`obeying` returns the model as a listing leaves it, and is called when the file changes.

    `ids` are the model's own. A model of release 0.4 may have no listing, and then lists them all.
    """

    def __init__(self, folder: Path, ids: pa.Array, obeying: Callable[[Listing], Model]) -> None:
        self._folder, self._ids, self._obeying = folder, ids, obeying
        self._loaded = lru_cache(maxsize=1)(self._load)

    def current(self) -> tuple[Listing, Model]:
        """Return the listing as it is now, and the model that obeys it."""
        file = self._folder / LISTING_FILE
        return self._loaded(file.stat().st_mtime_ns if file.exists() else None)

    def _load(self, changed_at: int | None) -> tuple[Listing, Model]:
        listing = Listing.load(self._folder) or Listing(
            pa.table({"item_id": self._ids.cast(pa.string())})
        )
        return listing, self._obeying(listing)
