"""A registered model's rules, which a takedown may replace while the model is being served."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import pyarrow as pa

from npr_spark.errors import DataError
from npr_spark.filters.listing import LISTING_FILE, Listing

Model = TypeVar("Model")


class StoredRules(Generic[Model]):
    """A model under the listing in its folder, which is read again whenever the file changes.

    `restrict` returns the model as a listing leaves it. A model of release 0.4 may have no
    listing, and then lists all of its `ids`.
    """

    def __init__(self, folder: Path, ids: pa.Array, restrict: Callable[[Listing], Model]) -> None:
        self._file = folder / LISTING_FILE
        self._restrict = restrict
        self._modified = self._modification_time()
        listing = Listing.load(folder) or Listing(pa.table({"item_id": ids.cast(pa.string())}))
        self._current = listing, restrict(listing)

    def current(self) -> tuple[Listing, Model]:
        """Return the listing as it is now, and the model that obeys it."""
        modified = self._modification_time()
        if modified != self._modified:
            listing = Listing.load(self._file.parent)
            if not listing:
                raise DataError("this version has been deleted, so no takedown can reach it")
            self._current = listing, self._restrict(listing)
            self._modified = modified
        return self._current

    def _modification_time(self) -> int | None:
        return self._file.stat().st_mtime_ns if self._file.exists() else None
