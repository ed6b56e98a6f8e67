"""Exact 64-bit ids under `spark_udf`.

Spark hands a pandas UDF its integers as floats once a batch has a null among them, and has no
setting against that in every release. So a worker remembers the Arrow batch that it last read.
Nothing that Spark passes to any UDF is changed.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

SERIALIZERS = "pyspark.sql.pandas.serializers"


def remember_in_a_worker() -> None:
    """Have a Spark worker keep its latest batch. Elsewhere this does nothing."""
    reader = _reader_class()
    if not reader or hasattr(reader, "npr_spark_batch"):
        return
    load_stream = reader.load_stream

    def remembering(self: Any, stream: Any) -> Iterator[pa.RecordBatch]:
        try:
            for batch in load_stream(self, stream):
                reader.npr_spark_batch = batch
                yield batch
        finally:
            reader.npr_spark_batch = None

    reader.load_stream, reader.npr_spark_batch = remembering, None


def original_of(name: str, cells: list[Any]) -> list[Any] | None:
    """Return the batch's column that pandas made these cells of, if just one can be it."""
    if (batch := getattr(_reader_class(), "npr_spark_batch", None)) is None:
        return None
    columns = []
    for column in batch.columns:
        if not pa.types.is_struct(column.type):
            columns.append(column)
        elif (place := column.type.get_field_index(name)) >= 0:
            columns.append(column.flatten()[place])
    found = [column.to_pylist() for column in columns if _rounds_to(column, cells)]
    return found[0] if found and all(each == found[0] for each in found) else None


def _reader_class() -> Any:
    if SERIALIZERS not in sys.modules or not sys.modules["pyspark"].TaskContext.get():
        return None
    return sys.modules[SERIALIZERS].ArrowStreamSerializer


def _rounds_to(column: pa.Array, cells: list[Any]) -> bool:
    if column.type not in (pa.int64(), pa.list_(pa.int64())) or len(column) != len(cells):
        return False
    pairs = zip(column.to_pylist(), cells, strict=True)
    return all(
        np.array_equal(np.array(exact, float), np.array(cell, float), equal_nan=True)
        for exact, cell in pairs
    )
