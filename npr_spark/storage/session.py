"""The Spark session of a process of our own, however that was started."""

import os
import warnings
from collections.abc import Mapping
from typing import Any, cast

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from npr_spark.config import Config
from npr_spark.config.section import in_sparks_own_catalog
from npr_spark.environment import on_databricks
from npr_spark.errors import ConfigError, SetupError
from npr_spark.extras import require_extra
from npr_spark.storage.jvm import DELTA_PACKAGE, start_context, with_listed

DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
DELTA_CATALOG = {
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog"
}
NEW_SESSION = DELTA_CATALOG | {
    # It notes where each column was made, which takes several calls to the JVM each time.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
EVERYWHERE = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # pandas writes nanoseconds
    "spark.sql.legacy.javaCharsets": "true",  # or there is no windows-1252
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # `user_id=007/`
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",  # rows can hold 4,096 floats
    "spark.databricks.delta.snapshotPartitions": "1",  # our tables have few files
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "32",  # or VACUUM has 10,000 tasks
}
ONE_MACHINE = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "2",
    # No cores will join, so asking for more workers than there are fails now, not in ten minutes.
    "spark.scheduler.barrier.maxConcurrentTasksCheck.maxFailures": "1",
    "spark.scheduler.barrier.maxConcurrentTasksCheck.interval": "1s",
}
OWN_JVM = {
    "spark.app.name": "npr-spark",
    "spark.master": "local[*]",
    "spark.driver.memory": "3g",
}
SESSION_PROPERTIES = ("spark.sql.", "spark.databricks.")
CONNECT_RETRIES = 4  # about five seconds


def start_spark(properties: Mapping[str, object], little_data: bool = False) -> SparkSession:
    """Return a session with Delta. What spark-submit was given comes first, then `properties`."""
    chosen = {key: str(value) for key, value in properties.items()}
    if on_databricks():
        return SparkSession.Builder().config(map={**EVERYWHERE, **chosen}).getOrCreate()
    if server := connect_server(properties):
        return _connected(server, EVERYWHERE | chosen)
    if active := SparkSession.getActiveSession():
        return active
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        return _submitted(chosen)
    context = start_context(_with_defaults(OWN_JVM | chosen), little_data)
    return SparkSession(context)


def connect_server(properties: Mapping[str, object]) -> str | None:
    """Return the address of the Spark Connect server to use, if there is one."""
    return os.environ.get("SPARK_REMOTE") or str(properties.get("spark.remote", "")) or None


def require_lasting_catalog(spark: SparkSession, config: Config) -> None:
    """Refuse a warehouse in Spark's built-in catalog, if that would end with this process."""
    if not in_sparks_own_catalog(config.warehouse):
        return
    in_memory = spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
    if in_memory and not connect_server(config.spark):
        raise ConfigError(
            f"{config.warehouse} would be forgotten when this process ends. Use a folder, or a "
            "metastore: `spark: {spark.sql.catalogImplementation: hive}`."
        )


def _connected(server: str, properties: Mapping[str, str]) -> SparkSession:
    """Return a session of our own on a Connect server, which has to have Delta itself."""
    require_extra("connect", "Spark Connect")
    from pyspark.sql.connect.client.retries import DefaultPolicy

    # Numbering the catalog takes one partition on purpose, and only this client warns of it.
    warnings.filterwarnings("ignore", ".*No Partition Defined for Window")
    spark = SparkSession.Builder().remote(server).getOrCreate()
    client = cast(Any, spark).client
    patient = client.get_retry_policies()  # which would wait ten minutes for a wrong address
    client.set_retry_policies([DefaultPolicy(max_retries=CONNECT_RETRIES)])
    try:
        spark.conf.get("spark.sql.session.timeZone")
    except PySparkException as error:
        raise SetupError(f"no Spark Connect server answers at {server}") from error
    client.set_retry_policies(patient)
    for key, value in properties.items():
        if key.startswith(SESSION_PROPERTIES):
            spark.conf.set(key, value)
    return spark


def _submitted(properties: Mapping[str, str]) -> SparkSession:
    jvm = launch_gateway().jvm
    try:
        jvm.java.lang.Thread.currentThread().getContextClassLoader().loadClass(DELTA_EXTENSION)
    except Py4JJavaError:
        raise SetupError(
            f"Spark lacks Delta. Give spark-submit `--packages {DELTA_PACKAGE}`, or its jars."
        ) from None
    submitted = dict(pyspark.SparkConf(_jvm=jvm).getAll())
    return (
        SparkSession.Builder()
        .config(map={**_with_defaults({**properties, **submitted})})
        .getOrCreate()
    )


def _with_defaults(properties: Mapping[str, str]) -> dict[str, str]:
    """Return the properties of a new session, with ours where they say nothing."""
    local = ONE_MACHINE if properties["spark.master"].startswith("local") else {}
    extended = with_listed(properties, "spark.sql.extensions", DELTA_EXTENSION)
    return {**NEW_SESSION, **EVERYWHERE, **local, **extended}
