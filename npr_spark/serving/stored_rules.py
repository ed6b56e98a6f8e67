"""A registered model's rules, which a takedown may replace while the model is being served."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import pyarrow as pa

from npr_spark.errors import DataError
from npr_spark.filters.listing import LISTING_FILE, Listing

Model = TypeVar("Model")


class StoredRules(Generic[Model]):
    """`obeying` returns the model as a listing leaves it, and is called when the file changes.

    `ids` are the model's own. A model of release 0.4 may have no listing, and then lists them all.
    """

    def __init__(self, folder: Path, ids: pa.Array, obeying: Callable[[Listing], Model]) -> None:
        self._file, self._obeying = folder / LISTING_FILE, obeying
        self._changed_at = self._time_of_change()
        listing = Listing.load(folder) or Listing(pa.table({"item_id": ids.cast(pa.string())}))
        self._current = listing, obeying(listing)

    def current(self) -> tuple[Listing, Model]:
        """Return the listing as it is now, and the model that obeys it."""
        if (changed_at := self._time_of_change()) != self._changed_at:
            if not (listing := Listing.load(self._file.parent)):
                raise DataError("this version has been deleted, so no takedown can reach it")
            self._current, self._changed_at = (listing, self._obeying(listing)), changed_at
        return self._current

    def _time_of_change(self) -> int | None:
        return self._file.stat().st_mtime_ns if self._file.exists() else None
