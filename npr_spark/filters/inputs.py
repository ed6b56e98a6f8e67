"""Reading the filters' own sources, so that one that is broken does not stop the others."""

from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_sources
from npr_spark.config.sources import Source
from npr_spark.errors import DataError, NprSparkError
from npr_spark.ingest import layouts
from npr_spark.ingest.parsing import FAULT, Layout
from npr_spark.ingest.reader import Frames, explained, parsed_source


@dataclass
class FilterInputs:
    """Each source is read once, as it is now, with its ids as text."""

    spark: SparkSession
    config: Config
    frames: Frames
    faults: list[NprSparkError] = field(default_factory=list)

    def deleted_users(self) -> DataFrame | None:
        return self.read("deleted_users", self.config.filters.deleted_users, layouts.ids("user_id"))

    def read(self, name: str, source: Source | None, layout: Layout) -> DataFrame | None:
        """Return a source's usable rows. One unusable row is a fault: it may be the one to matter.

        `name` is its key under `filters`.
        """
        if source is None:
            return None
        try:
            check_sources(self.config, "filters", {name: source})
            with explained(source):
                parsed = parsed_source(self.spark, source, layout, self.frames).localCheckpoint()
        except (NprSparkError, OSError) as fault:
            self.faults.append(as_fault(fault, source))
            return None
        if bad := parsed.where(F.col(FAULT).isNotNull()).first():
            self.faults.append(
                DataError(f"{source} has a row that is unusable: {bad[FAULT].reason}")
            )
        names = [name for name in layout.kinds if name in parsed.columns]
        return parsed.where(F.col(FAULT).isNull()).select(*(F.col(n).cast("string") for n in names))


def as_fault(error: NprSparkError | OSError, source: Source) -> NprSparkError:
    """Return an error that the command line prints as one line."""
    return (
        error if isinstance(error, NprSparkError) else DataError(f"cannot read {source}: {error}")
    )
