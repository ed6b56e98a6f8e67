"""One ingest's reading of its sources, with a record of what it rejects."""

from contextlib import ExitStack
from functools import reduce

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.sources import Likes, Pictures, Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.ingest import catalog, layouts
from npr_spark.ingest.conditions import is_wanted
from npr_spark.ingest.parsing import Layout
from npr_spark.ingest.reader import explained, parsed_with_bad_values
from npr_spark.ingest.screening import Screened, screened
from npr_spark.ingest.taxonomies import read_published_taxonomy
from npr_spark.results import ResultTable
from npr_spark.workspace import Workspace

QUICK_TO_REREAD = ("parquet", "delta", None)


class Intake(ExitStack):
    """Text is parsed once, and kept on the executors' disks until this is closed.

    So is a DataFrame, which might give other rows each time.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.spark, self.frames = workspace.spark, workspace.frames
        self.most_rejected = workspace.config.ingest.max_rejected_share
        self.found: list[tuple[str, Source, Screened]] = []

    def read(self, name: str, source: Source) -> DataFrame:
        """`name` is its key under `sources`."""
        if isinstance(source, Taxonomy) and source.known_format() in ("text", "odp"):
            tree = read_published_taxonomy(source)
            table = pa.table({"path": tree.paths, "description": tree.descriptions})
            return self.spark.createDataFrame(table)
        layout = layouts.likes(source) if isinstance(source, Likes) else layouts.SOURCES[name]
        rows = self._read(name, source, layout)
        if name == "items" and ("latitude" in rows.columns) != ("longitude" in rows.columns):
            raise DataError(f"{source} needs both latitude and longitude, or neither")
        if name == "photos" and not {"tags", "title", "comments"}.intersection(rows.columns):
            raise DataError(f"{source} has no tags, title or comments column")
        return rows

    def _read(self, name: str, source: Source, layout: Layout) -> DataFrame:
        with explained(source):
            parsed = parsed_with_bad_values(self.spark, source, layout, self.frames)
            if source.known_format() not in QUICK_TO_REREAD or source.table in self.frames:
                self.callback(parsed.persist(StorageLevel.DISK_ONLY).unpersist)
            wanted = is_wanted(source, parsed.columns)
            distinct = name != "likes"  # they are counted later, when their repeats are dropped
            result = screened(parsed, str(source), layout.key, wanted, self.most_rejected, distinct)
        self.found.append((name, source, result))
        rows, key = result.rows, layout.required[0]
        for more in source.more_tags if isinstance(source, Pictures) else ():
            tags = self._read(f"{name}.more_tags", more, layouts.tags_by(key))
            if "tags" not in tags.columns:
                raise DataError(f"{more} has no column tags. Name yours under `columns`.")
            require_shared_ids(key, (more, tags), (source, rows))
            rows = catalog.with_more_tags(rows, tags, key)
        return rows

    def unusable(self, name: str) -> DataFrame:
        """Return a source's rejected rows, as far as they could be read."""
        return next(result.unusable for each, _, result in self.found if each == name)

    def rejected(self) -> DataFrame:
        each = (
            result.rejected.select(F.lit(name).alias("source"), "*")
            for name, _, result in self.found
        )
        return reduce(lambda some, more: some.unionByName(more), each)

    def figures(self, like_count: int) -> dict[str, float]:
        """Return the gate's figures: the rows kept of each source, and its contexts' coverage."""
        figures: dict[str, float] = {}
        for name, _, found in self.found:
            rows, kept = f"{name}: rows kept", like_count if name == "likes" else found.kept_count
            figures[rows] = figures.get(rows, 0) + kept
            if name in ("items", "photos", "products"):
                figures |= {f"{name}: share with {c}": share for c, share in found.coverage.items()}
        return figures

    def summary(self) -> ResultTable:
        rows = [
            [name, str(source), f"{found.row_count:,}", f"{found.rejected_count:,}", found.example]
            for name, source, found in self.found
        ]
        return ResultTable("Sources", ["source", "file", "rows", "rejected", "such as"], rows)


def require_shared_ids(
    column: str, first: tuple[Source, DataFrame], second: tuple[Source, DataFrame]
) -> None:
    left, right = catalog.with_same_id_type(first[1], second[1], column)
    if left.join(right, column, "semi").isEmpty():
        ours, theirs = (rows.agg(F.min(column)).collect()[0][0] for rows in (left, right))
        raise DataError(
            f"no {column} of {first[0]} is in {second[0]}. They have such ids as {ours!r} and "
            f"{theirs!r}. See `columns` and `expressions`."
        )
