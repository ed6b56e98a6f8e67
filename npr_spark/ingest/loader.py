"""Loading the sources for `ingest` and `check`, with a record of what each held."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from npr_spark.config.sources import Pictures, Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.ingest import schemas
from npr_spark.ingest.catalogs import with_more_tags
from npr_spark.ingest.column_types import ID, TAGS
from npr_spark.ingest.id_joins import require_shared_ids
from npr_spark.ingest.reader import Frames, explain_errors, is_small, parse_source
from npr_spark.ingest.special_formats import read_published_taxonomy
from npr_spark.ingest.validation import Validated, validate
from npr_spark.results import ResultTable
from npr_spark.storage.spark_threads import call_at_once

QUICK_TO_REREAD = ("parquet", "delta", None)
FEW_ROWS, FEW_VECTORS = 200_000, 10_000


class SourceLoader(ExitStack):
    """Parses and validates sources, and keeps the parsed text on the executors until it is closed.

    It keeps a DataFrame too, which might give other rows each time.
    """

    def __init__(self, spark: SparkSession, frames: Frames, max_rejected_share: float) -> None:
        super().__init__()
        self.spark, self.frames, self.max_rejected_share = spark, frames, max_rejected_share
        self._loaded: list[tuple[str, Validated]] = []

    @property
    def loaded(self) -> list[tuple[str, Validated]]:
        """Each source so far, in the config's order. Its name may be `items.more_tags`."""
        order = list(schemas.SOURCES)
        return sorted(self._loaded, key=lambda each: order.index(each[0].partition(".")[0]))

    def load_all(self, sources: Mapping[str, Source]) -> dict[str, DataFrame]:
        """Load several sources at once, and return their usable rows by name."""
        loads = [partial(self.load, name, source) for name, source in sources.items()]
        return dict(zip(sources, call_at_once(self.spark, loads), strict=True))

    def load(self, name: str, source: Source) -> DataFrame:
        """Return a source's usable rows, or refuse it. `name` is its key under `sources`."""
        if isinstance(source, Taxonomy) and source.known_format() in ("text", "odp"):
            return self.spark.createDataFrame(read_published_taxonomy(source))
        schema = schemas.of_source(name, source)
        rows, key = self._validate(name, source, schema), schema.required[0]
        for more in source.more_tags if isinstance(source, Pictures) else ():
            tag_schema = schemas.Schema({key: ID, "tags": TAGS}, required=[key])
            tags = self._validate(f"{name}.more_tags", more, tag_schema)
            if "tags" not in tags.columns:
                raise DataError(f"{more} has no column tags. Name yours under `columns`.")
            require_shared_ids(key, (more, tags), (source, rows))
            rows = with_more_tags(rows, tags, key)
        if name == "items" and ("latitude" in rows.columns) != ("longitude" in rows.columns):
            raise DataError(f"{source} needs both latitude and longitude, or neither")
        if name == "photos" and not {"tags", "title", "comments"}.intersection(rows.columns):
            raise DataError(f"{source} has no tags, title or comments column")
        return rows

    def summary(self) -> ResultTable:
        """Return each source's number of rows and of rejections."""
        rows = [
            [name, str(x.source), f"{x.row_count:,}", f"{x.rejected_count:,}", x.example]
            for name, x in self.loaded
        ]
        return ResultTable("Sources", ["source", "file", "rows", "rejected", "such as"], rows)

    def _validate(self, name: str, source: Source, schema: schemas.Schema) -> DataFrame:
        with explain_errors(source):
            parsed = self._kept(parse_source(self.spark, source, schema, self.frames), source)
            distinct = name != "likes"  # they are counted later, when their repeats are dropped
            result = validate(parsed, source, schema.key, self.max_rejected_share, distinct)
        self._loaded.append((name, result))
        return result.rows

    def _kept(self, parsed: DataFrame, source: Source) -> DataFrame:
        """Return rows that are quick to read again, and in one partition if they are few.

        One partition is grouped with no shuffle, whatever the session's number of partitions.
        """
        if not is_small(source):
            if source.known_format() in QUICK_TO_REREAD and source.table not in self.frames:
                return parsed
            self.callback(parsed.persist(StorageLevel.DISK_ONLY).unpersist)
            if parsed.count() > (FEW_VECTORS if "visual" in parsed.columns else FEW_ROWS):
                return parsed
        return parsed.coalesce(1).localCheckpoint(eager=False)
