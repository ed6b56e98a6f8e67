"""Arrow UDFs that work on tables, and whose output is matched to its schema by name."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

TableFunction = Callable[[pa.Table], pa.Table]


def map_batches(rows: DataFrame, function: TableFunction, schema: pa.Schema) -> DataFrame:
    """Return what a function makes of each batch of rows."""
    return flat_map_batches(rows, lambda table: [function(table)], schema)


def flat_map_batches(
    rows: DataFrame, function: Callable[[pa.Table], Iterable[pa.Table]], schema: pa.Schema
) -> DataFrame:
    """Return all the tables that a function makes of each batch of rows."""

    def apply(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for table in function(pa.Table.from_batches([batch])):
                yield from _conformed(table, schema).to_batches()

    return rows.mapInArrow(apply, from_arrow_schema(schema))


def map_groups(rows: DataFrame, key: str, function: TableFunction, schema: pa.Schema) -> DataFrame:
    """Return what a function makes of each group of rows that share a key."""

    def apply(group: pa.Table) -> pa.Table:
        return _conformed(function(group), schema)

    return rows.groupBy(key).applyInArrow(apply, from_arrow_schema(schema))


def arrow_schema(rows: DataFrame, *columns: str) -> pa.Schema:
    """Return some columns' Arrow schema. Spark 4.2 cannot convert a timestamp with no zone."""
    return to_arrow_schema(rows.select(*columns).schema)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Spark matches columns by position, and does not cast."""
    return table.select(schema.names).cast(schema)
