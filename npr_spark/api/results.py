"""Jobs' small results as DataFrames."""

import re

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from npr_spark.results import Estimate, ResultTable


def result_frame(spark: SparkSession, table: ResultTable) -> DataFrame:
    """Return a result table as a DataFrame, with `_low` and `_high` beside each estimate."""
    columns = {}
    for title, cells in zip(table.columns, zip(*table.rows, strict=True), strict=True):
        name = re.sub(r"\W", "_", title.lower().replace("@", "_at_"))
        if any(isinstance(cell, Estimate) for cell in cells):
            for suffix, part in {"": "value", "_low": "low", "_high": "high"}.items():
                columns[name + suffix] = [cell and getattr(cell, part) for cell in cells]
        else:
            columns[name] = list(cells)
    return spark.createDataFrame(pa.table(columns))
