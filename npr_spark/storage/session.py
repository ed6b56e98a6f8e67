"""Starting Spark, for the command line and for spark-submit."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from delta import configure_spark_with_delta_pip
from pyspark import SparkConf
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from npr_spark.errors import SetupError
from npr_spark.storage.java import require_java

EVERYWHERE = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # pandas writes nanoseconds
    "spark.sql.legacy.javaCharsets": "true",  # or there is no windows-1252
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # `user_id=007/`
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",  # rows can hold 4,096 floats
    "spark.databricks.delta.snapshotPartitions": "1",  # our tables have few files
}
ONE_MACHINE = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",  # or VACUUM has 10,000 tasks
    # No cores will join, so asking for more workers than there are fails now, not in ten minutes.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "1",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "1s",
}
OWN_JVM = {
    "spark.app.name": "npr-spark",
    "spark.master": "local[*]",
    "spark.driver.memory": "3g",
}
JAVA_OPTIONS = "-XX:+UseParallelGC -XX:MetaspaceSize=400m -XX:+UseTransparentHugePages"
# On short work, the optimising compiler takes more time than it gives back.
QUICK_START = "-XX:TieredStopAtLevel=1"


def start_spark(properties: Mapping[str, object], little_data: bool = False) -> SparkSession:
    """A session with Delta. What spark-submit was given comes first, then `properties`."""
    chosen = {key: str(value) for key, value in properties.items()}
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        submitted = dict(SparkConf(_jvm=launch_gateway().jvm).getAll())
        return _builder(chosen | submitted).getOrCreate()
    require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    packages = [name for name in chosen.get("spark.jars.packages", "").split(",") if name]
    java = {"spark.driver.extraJavaOptions": f"{JAVA_OPTIONS} {QUICK_START * little_data}"}
    builder = configure_spark_with_delta_pip(_builder(OWN_JVM | java | chosen), packages)
    with _stderr_to_file() as log:
        try:
            return builder.getOrCreate()
        except Exception as error:
            raise SetupError(
                f"Spark did not start: see {log}. Its first start fetches Delta from Maven Central."
            ) from error


def _builder(properties: Mapping[str, str]) -> SparkSession.Builder:
    local = properties["spark.master"].startswith("local")
    return SparkSession.Builder().config(
        map={**EVERYWHERE, **(ONE_MACHINE if local else {}), **properties}
    )


@contextmanager
def _stderr_to_file() -> Iterator[str]:
    """A JVM that starts in here keeps the file as its stderr, which is where Spark logs."""
    terminal = os.dup(2)
    with tempfile.NamedTemporaryFile(prefix="npr-spark-", suffix=".log", delete=False) as log:
        os.dup2(log.fileno(), 2)
        try:
            yield log.name
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
