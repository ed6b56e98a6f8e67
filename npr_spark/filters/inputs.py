"""Reading the filters' own sources, so that one that is broken does not stop the others."""

from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_sources
from npr_spark.config.nightly import CatalogFilters
from npr_spark.config.sources import Source
from npr_spark.errors import DataError, NprSparkError
from npr_spark.filters.rules import IMAGES, Catalog, distinct_ids
from npr_spark.ingest import schemas
from npr_spark.ingest.parsing import ERROR, value_columns
from npr_spark.ingest.reader import Frames, explain_errors, parse_source
from npr_spark.storage.homes import Session


@dataclass
class FilterInputs:
    """What the filters of one catalog work with. Spark starts only if one has a source to read."""

    session: Session
    config: Config
    frames: Frames
    catalog: Catalog = IMAGES
    faults: list[NprSparkError] = field(default_factory=list)
    """Why some filters cannot be applied in full."""
    blocks_owners: bool = False
    """Whether a user rule names owners."""
    _rows: dict[str, DataFrame | None] = field(default_factory=dict)
    _ids: dict[str, pa.Array] = field(default_factory=dict)

    @property
    def settings(self) -> CatalogFilters:
        return getattr(self.config.filters, self.catalog.section)

    def read(self, name: str, schema: schemas.Schema) -> DataFrame | None:
        """Return the usable rows of `filters.NAME` as text, or None if it is unset or unreadable.

        It is read once, as it is now. One unusable row is a fault: it may be the one to matter.
        """
        if name not in self._rows:
            source = self.config.filters.sources().get(name)
            self._rows[name] = None if source is None else self._read(name, source, schema)
        return self._rows[name]

    def ids(self, name: str, column: str) -> pa.Array:
        """Return the distinct ids in `filters.NAME`, as sorted text."""
        if name not in self._ids:
            self._ids[name] = distinct_ids(self.read(name, schemas.ids(column)))
        return self._ids[name]

    def deleted_users(self) -> DataFrame | None:
        """Return the `user_id` of each deleted user, if that list is set and readable."""
        return self.read("deleted_users", schemas.ids("user_id"))

    def add_fault(self, error: NprSparkError | OSError, source: Source) -> None:
        """Record why a source cannot be read, as an error that prints on one line."""
        if isinstance(error, OSError):
            error = DataError(f"cannot read {source}: {error}")
        self.faults.append(error)

    def _read(self, name: str, source: Source, schema: schemas.Schema) -> DataFrame | None:
        try:
            check_sources(self.config, "filters", {name: source})
            with explain_errors(source):
                parsed = parse_source(self.session(), source, schema, self.frames)
                texts = [F.col(column).cast("string") for column in value_columns(parsed)]
                rows = parsed.select(*texts, f"{ERROR}.reason").localCheckpoint(eager=False)
                (reason,) = rows.agg(F.min("reason")).collect()[0]
        except (NprSparkError, OSError) as error:
            self.add_fault(error, source)
            return None
        if reason:
            self.faults.append(DataError(f"{source} has a row that is unusable: {reason}"))
        return rows.where(F.isnull("reason")).drop("reason")
