"""What the registered models share: they answer with one row of lists for each row asked."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from mlflow.types import DataType

from npr_spark.core.arrays import Array

ID_TYPES = {"int64": DataType.long, "string": DataType.string}


def grouped(lists: pa.Table, key: str, asked: Array, outputs: Mapping[str, str]) -> pd.DataFrame:
    """A row for each of the `asked` keys. `outputs` maps its columns to those of `lists`."""
    lists = lists.sort_by([(key, "ascending"), ("rank", "ascending")])
    starts, stops = (np.searchsorted(lists[key], asked, side) for side in ("left", "right"))
    columns = {name: lists[column].to_pylist() for name, column in outputs.items()}
    return pd.DataFrame(
        {
            name: [values[start:stop] for start, stop in zip(starts, stops, strict=True)]
            for name, values in columns.items()
        }
    )
