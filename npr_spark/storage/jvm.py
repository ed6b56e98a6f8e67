"""Starting a JVM of our own for Spark, as quickly as it can be started."""

import atexit
import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyspark
from pyspark.java_gateway import launch_gateway

from npr_spark.errors import SetupError
from npr_spark.keys import key_of
from npr_spark.storage import files
from npr_spark.storage.java import find_java
from npr_spark.storage.startup_cache import cache_file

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
# Each may put a folder on the class path, and the JVM then refuses to archive its classes.
CLASS_PATHS = ("SPARK_HOME", "SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR")
WRITE_ARCHIVE = "-XX:ArchiveClassesAtExit"
ARCHIVE_MAGIC = 0xF00BABA8  # which the JVM writes last
ARCHIVE_SECONDS = 120

log = logging.getLogger(__name__)


def start_context(properties: Mapping[str, str], little_data: bool) -> pyspark.SparkContext:
    """Start a JVM with Delta's jars, whose log goes to a file. `properties` override ours."""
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
    if WRITE_ARCHIVE in chosen["spark.driver.extraJavaOptions"]:
        atexit.register(_wait_for_archive, gateway.proc)
    fetched_only_delta = chosen.get("spark.jars.packages") == DELTA_PACKAGE
    if fetched_only_delta and "spark.jars" not in chosen and (file := _jar_list()):
        with suppress(OSError):
            files.write(str(file), context.getConf().get("spark.jars", "").encode())
    return context


def launch_properties(properties: Mapping[str, str], little_data: bool) -> dict[str, str]:
    """Return the properties, with our options for the JVM and Delta's jars unless they have any."""
    options = [*JAVA_OPTIONS, *_class_archive_options(properties)]
    if little_data:
        options.append(QUICK_COMPILER)
    chosen = {"spark.driver.extraJavaOptions": " ".join(options), **properties}
    if any("delta-spark" in chosen.get(key, "") for key in JAR_LISTS):
        return chosen
    return with_listed(chosen, *_delta_jars(properties))


def with_listed(properties: Mapping[str, str], key: str, value: str) -> dict[str, str]:
    """Return the properties, with a value added to one that is a list."""
    values = dict.fromkeys([*filter(None, properties.get(key, "").split(",")), value])
    return {**properties, key: ",".join(values)}


def _wait_for_archive(jvm: "Popen[bytes]") -> None:
    """End the JVM and wait for it, since a container would not."""
    log.info("saving Spark's classes, once, so that it starts sooner from now on")
    with suppress(TimeoutExpired):
        jvm.communicate(timeout=ARCHIVE_SECONDS)  # it ends when its input does


def _jar_list() -> Path | None:
    return cache_file(f"{key_of(DELTA_PACKAGE)}.jars")


def _delta_jars(properties: Mapping[str, str]) -> tuple[str, str]:
    """Return the property that brings Delta: the jars that Ivy once found, or else its package."""
    file = _jar_list()
    if file and file.exists() and "spark.jars.packages" not in properties:
        paths = (url2pathname(urlparse(jar).path) for jar in file.read_text().split(","))
        if all(os.access(path, os.R_OK) for path in paths):
            return "spark.jars", file.read_text()
    return "spark.jars.packages", DELTA_PACKAGE


def _class_archive_options(properties: Mapping[str, str]) -> list[str]:
    """Return the options that use a class-data archive, or that write one as the JVM ends.

    Loading Spark's classes from one halves the time to a first result.
    """
    java = find_java()
    own_class_path = "spark.driver.extraClassPath" in properties
    if not java.shares_classes or own_class_path or any(map(os.environ.get, CLASS_PATHS)):
        return []
    installed = Path(pyspark.__file__).stat().st_mtime_ns
    if not (file := cache_file(f"{key_of([java.banner, pyspark.__file__, installed])}.jsa")):
        return []
    with suppress(OSError), file.open("rb") as archive:
        if int.from_bytes(archive.read(4), sys.byteorder) == ARCHIVE_MAGIC:
            return [f'"-XX:SharedArchiveFile={file}"']
    for outdated in file.parent.glob("*.jsa"):
        if outdated != file:
            outdated.unlink(missing_ok=True)
    return [f'"{WRITE_ARCHIVE}={file}"']
