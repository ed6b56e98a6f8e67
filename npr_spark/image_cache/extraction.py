"""From `image` paths to visual vectors and positions."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.core.pretrained import NetworkVersion
from npr_spark.environment import VOLUMES
from npr_spark.features.images.decoding import FEATURES_SCHEMA
from npr_spark.limits import IMAGE_BYTES
from npr_spark.transforms.arrow_udfs import map_batches

if TYPE_CHECKING:
    from npr_spark.features.images.network import ImageNetwork

FILES_PER_TASK = 256
UNREADABLE = "unreadable: the file is there, but reading it failed"
# A size of -1 stands for a missing file, so that the columns can be joined on.
FILES = pa.schema({"image": pa.string(), "bytes": pa.int64(), "modified_ns": pa.int64()})


def openable(path: str) -> str:
    """Return the path by which Python opens a file. Spark lists a volume's as `dbfs:/Volumes/…`."""
    return path.removeprefix("dbfs:") if path.startswith(f"dbfs:{VOLUMES}") else path


def files_of(rows: DataFrame, fingerprint: Callable[[str], tuple[int, int] | None]) -> DataFrame:
    """Return `FILES`: the size and modification time of each distinct `image`, as it is now."""

    def look(batch: pa.Table) -> pa.Table:
        found = [fingerprint(openable(path)) or (-1, -1) for path in batch["image"].to_pylist()]
        return pa.table([batch["image"], *zip(*found, strict=True)], FILES.names)

    return map_batches(rows.select("image").dropna().distinct(), look, FILES)


def extracted(
    files: DataFrame, count: int, network: NetworkVersion, content: Callable[[str], bytes | None]
) -> DataFrame:
    """Return the features of each of these `count` files, or its `problem`."""

    def extract(batch: pa.Table) -> pa.Table:
        rows = batch.to_pylist()
        features = loaded_network(network).extract(
            content(openable(row["image"])) if 0 <= row["bytes"] <= IMAGE_BYTES else None
            for row in rows
        )
        return pa.table([*batch.columns, *features.columns], schema.names)

    schema = pa.schema([*FILES, *FEATURES_SCHEMA])
    spread = files.select(*FILES.names).repartition(count // FILES_PER_TASK + 1, "image")
    # The network takes a file that it was not given for a missing one.
    problem = (
        F.when(F.col("bytes") > IMAGE_BYTES, f"oversized: over {IMAGE_BYTES:,} bytes")
        .when((F.col("bytes") >= 0) & F.col("problem").startswith("missing"), UNREADABLE)
        .otherwise(F.col("problem"))
    )
    return map_batches(spread, extract, schema).withColumns(
        {"problem": problem, "network": F.lit(network.name), "revision": F.lit(network.revision)}
    )


def reusable(features: DataFrame) -> DataFrame:
    """Return the rows other than failed reads, which may work tomorrow on the same file."""
    return features.where(~F.col("problem").eqNullSafe(UNREADABLE))


def best_attempts(features: DataFrame) -> DataFrame:
    """Return one row for each file: a success, if any attempt was."""
    attempt = F.row_number().over(Window.partitionBy("image").orderBy("problem"))
    return features.withColumn("attempt", attempt).where("attempt = 1").drop("attempt")


def with_features(rows: DataFrame, features: DataFrame) -> DataFrame:
    """Return the rows with their files' `visual`. A row with no position takes its file's."""
    found = features.select("image", F.struct("visual", "latitude", "longitude").alias("file"))
    joined = rows.join(found, "image", "left")
    has_position = F.lit(False)
    if "latitude" in rows.columns:
        has_position = F.col("latitude").isNotNull() & F.col("longitude").isNotNull()
    position = {
        name: F.when(~has_position, F.col(f"file.{name}")).otherwise(
            F.col(name) if name in rows.columns else None
        )
        for name in ("latitude", "longitude")
    }
    return joined.withColumns({"visual": F.col("file.visual"), **position}).drop("file")


@lru_cache(maxsize=1)
def loaded_network(network: NetworkVersion) -> "ImageNetwork":
    """Return exactly this network, loaded once in each process, or raise `ConfigError`."""
    from npr_spark.features.images.network import ImageNetwork  # brings torch with it

    network.require_unchanged()
    return ImageNetwork(network.name, network.revision)
