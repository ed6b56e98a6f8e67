"""Jobs' small results as DataFrames."""

import re

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from npr_spark.errors import DataError
from npr_spark.jobs.evaluate import Metrics
from npr_spark.results import Estimate, ResultTable


def metrics_frame(spark: SparkSession, metrics: Metrics) -> DataFrame:
    if not metrics:
        raise DataError("there are no test likes to score: see sample.test")
    rows = [{"ranker": ranker, "k": k, **values} for (ranker, k), values in metrics.items()]
    return spark.createDataFrame(pa.Table.from_pylist(rows))


def finding_frame(spark: SparkSession, finding: ResultTable) -> DataFrame:
    """An estimate takes three columns: its own, and `_low` and `_high` for its interval."""
    columns = {}
    for title, cells in zip(finding.columns, zip(*finding.rows, strict=True), strict=True):
        name = re.sub(r"\W", "_", title.lower().replace("@", "_at_"))
        if any(isinstance(cell, Estimate) for cell in cells):
            for suffix, part in {"": "value", "_low": "low", "_high": "high"}.items():
                columns[name + suffix] = [cell and getattr(cell, part) for cell in cells]
        else:
            columns[name] = list(cells)
    return spark.createDataFrame(pa.table(columns))
