"""Reading a table version's Parquet files without Spark, a row group at a time."""

import importlib.util
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from npr_spark.core.training.data import Chunk
from npr_spark.errors import SetupError
from npr_spark.storage.files import located

Reader = Callable[[Sequence[str]], Iterator[Chunk]]


def by_partition(files: Sequence[str], column: str) -> dict[str, list[str]]:
    """The files of each value of a partition column."""
    groups = defaultdict(list)
    for file in files:
        groups[file.rpartition(f"/{column}=")[2].partition("/")[0]].append(file)
    return groups


def row_groups(files: Sequence[str], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    for file in files:
        filesystem, path = located(file)
        with filesystem.open_input_file(path) as source:
            parquet = pq.ParquetFile(source)
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group, columns)


def read_with_arrow(files: Sequence[str]) -> Iterator[Chunk]:
    for table in row_groups(files):
        yield {name: np.asarray(table[name]) for name in table.column_names}


def read_with_petastorm(files: Sequence[str]) -> Iterator[Chunk]:
    if not files:
        return
    # pyarrow warns Petastorm, on every call, of the changes that pin it to pyarrow 14.
    warnings.filterwarnings("ignore", category=FutureWarning, module="petastorm")
    from petastorm import make_batch_reader

    # One worker keeps the files' order, and a short queue bounds the memory.
    with make_batch_reader(
        list(files), workers_count=1, results_queue_size=2, shuffle_row_groups=False
    ) as reader:
        for batch in reader:
            yield batch._asdict()


READERS: dict[str, Reader] = {"arrow": read_with_arrow, "petastorm": read_with_petastorm}


def choose_reader(name: str) -> str:
    installed = importlib.util.find_spec("petastorm") is not None
    if name == "petastorm" and not installed:
        raise SetupError('Petastorm is not installed. From the project: pip install ".[petastorm]"')
    return "petastorm" if installed and name != "arrow" else "arrow"
