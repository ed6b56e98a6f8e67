"""Starting a JVM of our own for Spark."""

import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyspark
from pyspark.java_gateway import launch_gateway

from npr_spark.errors import SetupError
from npr_spark.ids import key_of
from npr_spark.storage import files
from npr_spark.storage.java import require_java

SPARK_SERIES = ".".join(pyspark.__version__.split(".")[:2])
DELTA_PACKAGE = f"io.delta:delta-spark_{SPARK_SERIES}_2.13:4.4.1"
JAR_LISTS = ("spark.jars", "spark.jars.packages", "spark.driver.extraClassPath")
JAVA_OPTIONS = [
    "-Xss8m",  # for ALS, whose tasks grow with its iterations
    "-XX:+UseParallelGC",
    "-XX:MetaspaceSize=400m",
    "-XX:+UseTransparentHugePages",
]
# On short work, the optimising compiler takes more time than it gives back.
QUICK_COMPILER = "-XX:TieredStopAtLevel=1"


def start_context(properties: Mapping[str, str], little_data: bool) -> pyspark.SparkContext:
    """Start a JVM with Delta's jars, whose log goes to a file. `properties` override ours."""
    require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    chosen = launch_properties(properties, little_data)
    conf = pyspark.SparkConf().setAll(list(chosen.items()))
    with tempfile.NamedTemporaryFile(prefix="npr-spark-", suffix=".log", delete=False) as output:
        try:
            gateway = launch_gateway(conf, {"stdout": output, "stderr": output})
            context = pyspark.SparkContext(conf=conf, gateway=gateway)
        except Exception as error:
            raise SetupError(
                f"Spark did not start: see {output.name}. Its first start fetches Delta from Maven "
                "Central. Without that, list Delta's jars under `spark: {spark.jars: ...}`."
            ) from error
    fetched_only_delta = chosen.get("spark.jars.packages") == DELTA_PACKAGE
    if fetched_only_delta and "spark.jars" not in chosen and (file := _jar_list()):
        with suppress(OSError):
            files.write(str(file), context.getConf().get("spark.jars", "").encode())
    return context


def launch_properties(properties: Mapping[str, str], little_data: bool) -> dict[str, str]:
    """Return the properties, with our options for the JVM and Delta's jars unless they have any."""
    options = [*JAVA_OPTIONS, QUICK_COMPILER] if little_data else JAVA_OPTIONS
    chosen = {"spark.driver.extraJavaOptions": " ".join(options), **properties}
    if any("delta-spark" in chosen.get(key, "") for key in JAR_LISTS):
        return chosen
    return with_listed(chosen, *_delta_jars(properties))


def with_listed(properties: Mapping[str, str], key: str, value: str) -> dict[str, str]:
    """Return the properties, with a value added to one that is a list."""
    values = dict.fromkeys([*filter(None, properties.get(key, "").split(",")), value])
    return {**properties, key: ",".join(values)}


def _jar_list() -> Path | None:
    return files.cache_file(f"{key_of(DELTA_PACKAGE)}.jars")


def _delta_jars(properties: Mapping[str, str]) -> tuple[str, str]:
    """Return the property that brings Delta: the jars that Ivy once found, or else its package."""
    file = _jar_list()
    if file and file.exists() and "spark.jars.packages" not in properties:
        paths = (url2pathname(urlparse(jar).path) for jar in file.read_text().split(","))
        if all(os.access(path, os.R_OK) for path in paths):
            return "spark.jars", file.read_text()
    return "spark.jars.packages", DELTA_PACKAGE
