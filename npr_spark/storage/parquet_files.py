"""Reading a table version's Parquet files without Spark, a row group at a time."""

import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyarrow import fs

from npr_spark.extras import is_installed, require_extra
from npr_spark.storage.files import located

Chunk = Mapping[str, NDArray[Any]]

Reader = Callable[[Sequence[str]], Iterator[Chunk]]


def by_partition(files: Sequence[str], column: str) -> dict[str, list[str]]:
    """Return the files of each value of a partition column."""
    groups = defaultdict(list)
    for file in files:
        groups[file.rpartition(f"/{column}=")[2].partition("/")[0]].append(file)
    return groups


def row_groups(files: Sequence[str], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Yield the files' rows, a row group at a time."""
    for file in files:
        filesystem, path = located(file)
        with filesystem.open_input_file(path) as source:
            parquet = pq.ParquetFile(source)
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group, columns)


def row_count(files: Sequence[str]) -> int:
    """Return the number of rows in the files, from their footers."""
    places = map(located, files)
    return sum(pq.read_metadata(path, filesystem=system).num_rows for system, path in places)


def read_with_arrow(files: Sequence[str]) -> Iterator[Chunk]:
    """Yield each row group as NumPy columns."""
    for table in row_groups(files):
        yield {name: np.asarray(table[name]) for name in table.column_names}


def read_with_petastorm(files: Sequence[str]) -> Iterator[Chunk]:
    """Yield each row group as NumPy columns, through Petastorm's batch reader."""
    # pyarrow warns Petastorm, on every call, of the changes that pin it to pyarrow 14.
    warnings.filterwarnings("ignore", category=FutureWarning, module="petastorm")
    from petastorm import make_batch_reader

    # One worker keeps the rows' order, and a short queue bounds the memory.
    options = {"workers_count": 1, "results_queue_size": 2, "shuffle_row_groups": False}
    for urls in _local_urls(files):
        with make_batch_reader(urls, **options) as reader:
            for batch in reader:
                yield batch._asdict()


def _local_urls(files: Sequence[str]) -> Iterator[list[str]]:
    """Remote files are copied one by one: Petastorm's own clients do not work with pyarrow 14."""
    for filesystem, group in groupby(map(located, files), lambda place: place[0]):
        if isinstance(filesystem, fs.LocalFileSystem):
            yield [f"file:{path}" for _, path in group]
            continue
        with tempfile.TemporaryDirectory() as folder:
            for _, path in group:
                fs.copy_files(path, copy := f"{folder}/copy", filesystem, fs.LocalFileSystem())
                yield [f"file:{copy}"]


READERS: dict[str, Reader] = {"arrow": read_with_arrow, "petastorm": read_with_petastorm}


def choose_reader(name: str) -> str:
    """Return the key of READERS that `train.reader` stands for on this machine."""
    if name == "petastorm":
        require_extra("petastorm", "train.reader=petastorm")
    return "petastorm" if name != "arrow" and is_installed("petastorm") else "arrow"
