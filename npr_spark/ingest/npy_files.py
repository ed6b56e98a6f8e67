"""Visual vectors in a NumPy file, with a row for each of the source's."""

from dataclasses import dataclass
from tokenize import TokenError
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.core.arrays import Array, from_matrix
from npr_spark.errors import DataError
from npr_spark.limits import VECTOR_WIDTH
from npr_spark.storage.files import located
from npr_spark.transforms.arrow_udfs import map_batches

ROW = "_npr_spark_number"
VALUES_PER_TASK = 16_000_000
VECTORS = pa.schema({ROW: pa.int64(), "visual": pa.list_(pa.float32())})


@dataclass(frozen=True)
class NpyFile:
    """A `.npy` matrix, local or remote, that is read in slices. Nothing in it is unpickled."""

    location: str
    start: int
    rows: int
    width: int
    dtype: np.dtype[Any]
    by_column: bool

    @classmethod
    def open(cls, location: str) -> Self:
        """Read and check the file's header."""
        filesystem, path = located(location)
        name = location.rpartition("/")[2]
        with filesystem.open_input_file(path) as file:
            try:
                is_old = npy.read_magic(file) == (1, 0)
                read = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
                shape, by_column, dtype = read(file)
            except (ValueError, SyntaxError, TypeError, TokenError) as error:
                raise DataError(f"{name} is not a .npy file: {str(error)[:100]}") from error
            start, size = file.tell(), file.size()
        if len(shape) != 2 or min(shape) < 1 or dtype.kind not in "fiub":
            raise DataError(f"{name} holds {dtype} of shape {shape}, not a matrix of numbers")
        if shape[1] > VECTOR_WIDTH:
            raise DataError(f"{name} has vectors of {shape[1]:,} values, over {VECTOR_WIDTH:,}")
        if size < start + shape[0] * shape[1] * dtype.itemsize:
            raise DataError(f"{name} is cut short")
        return cls(location, start, shape[0], shape[1], dtype, by_column)

    def read(self, first: int, count: int) -> Array:
        """Return `count` rows from row `first` on, as float32."""
        filesystem, path = located(self.location)
        size = self.dtype.itemsize
        with filesystem.open_input_file(path) as file:

            def values(offset: int, length: int) -> Array:
                content = file.read_at(length * size, self.start + offset * size)
                return np.frombuffer(content, self.dtype)

            if self.by_column:
                found = np.array(
                    [values(n * self.rows + first, count) for n in range(self.width)]
                ).T
            else:
                found = values(first * self.width, count * self.width).reshape(count, self.width)
        return found.astype(np.float32)


def with_vectors(rows: DataFrame, location: str, origin: str) -> DataFrame:
    """Return the rows with `visual` from a `.npy` file, matched by the order of their file."""
    file = NpyFile.open(location)
    if len(rows.inputFiles()) != 1:
        raise DataError(f"{origin} has to be a single file, for `vectors` to follow its rows")
    place = F.row_number().over(Window.orderBy(ROW)) - 1
    numbered = rows.withColumn(ROW, F.monotonically_increasing_id()).withColumn(ROW, place)
    if (count := numbered.count()) != file.rows:
        raise DataError(f"{origin} has {count:,} rows, and its `vectors` have {file.rows:,}")

    def read(batch: pa.Table) -> pa.Table:
        vectors = from_matrix(file.read(batch["id"][0].as_py(), len(batch)))
        return pa.table([batch["id"], vectors], VECTORS.names)

    tasks = file.rows * file.width // VALUES_PER_TASK + 1
    vectors = map_batches(rows.sparkSession.range(0, file.rows, 1, tasks), read, VECTORS)
    return numbered.drop("visual").join(vectors, ROW).drop(ROW)
