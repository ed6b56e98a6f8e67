"""The `image_features` table, which `features`, `recommend` and `products` all add to."""

import logging

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.core.pretrained import NetworkVersion
from npr_spark.credentials import redacted
from npr_spark.errors import DataError
from npr_spark.features.contexts import reads_image_files
from npr_spark.image_cache import extraction as image_files
from npr_spark.image_cache.networks import TABLE, pinned_network, stored_features
from npr_spark.storage import files
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def with_image_features(
    workspace: Workspace,
    rows: DataFrame,
    network: NetworkVersion | None = None,
    catalog_files: int | None = None,
) -> DataFrame:
    """Return the rows with `visual` and a position, where they give `image` paths and no vectors.

    Files that are new or changed are extracted with `network`, by default the configured one.
    It raises `DataError` if too many files cannot be reached. Where the rows are only a part of
    the catalog, `catalog_files` is the number of files that the share is taken of.
    """
    if not reads_image_files(rows.columns):
        return rows
    warehouse, settings = workspace.image_cache, workspace.config.features.images
    network = network or pinned_network(workspace, settings)
    by_network = (F.col("network") == network.name) & (F.col("revision") == network.revision)
    # Looked at once: a file that changes during the job must not drop out of a later join.
    current = image_files.files_of(rows, files.fingerprint).localCheckpoint(eager=False)
    key, stored = image_files.FILES.names, stored_features(workspace)
    marked = current.withColumn("is_stored", F.lit(None))
    if stored is not None:
        done = image_files.reusable(stored.where(by_network)).select(*key).distinct()
        marked = current.join(done.withColumn("is_stored", F.lit(True)), key, "left")
    is_new, if_missing = F.col("is_stored").isNull(), F.when(F.col("bytes") < 0, F.col("image"))
    figures = marked.agg(F.count("*"), F.count_if(is_new), F.count(if_missing), F.min(if_missing))
    ((total, new_count, missing_count, example),) = figures.collect()
    total, share = catalog_files or total, settings.max_unreachable_share
    _require_reachable(missing_count, total, share, example)  # before hours of work

    if new_count:
        log.info("extracting %s image files with %s", f"{new_count:,}", network.name)
        image_files.loaded_network(network)  # a bad name fails here in one line, not in a task
    if new_count or stored is None:
        new = marked.where(is_new)
        warehouse.append(TABLE, image_files.extracted(new, new_count, network, files.content))
        stored = warehouse.read(TABLE).rows
    features = image_files.best_attempts(stored.where(by_network).join(current, key, "semi"))
    _report_problems(features, total, share)
    return image_files.with_features(rows, features)


def _report_problems(features: DataFrame, total: int, share: float) -> None:
    """Log each kind of bad file, or raise. Only reading a file shows that access is denied."""
    bad = features.where(F.col("problem").isNotNull())
    kinds = bad.groupBy(F.substring_index("problem", ":", 1).alias("kind"))
    found = kinds.agg(F.count("*").alias("files"), F.min("image").alias("example")).collect()
    if unreachable := [row for row in found if row.kind in ("missing", "unreadable")]:
        count = sum(row.files for row in unreachable)
        _require_reachable(count, total, share, min(row.example for row in unreachable))
    for kind, count, example in found:
        log.warning("%s image files are %s, such as %s", f"{count:,}", kind, redacted(example))


def _require_reachable(count: int, total: int, share: float, example: str) -> None:
    """Raise `DataError` if `count` unreachable files are over this share of the total."""
    # One lost file says nothing about the store, though it is a large share of a few.
    if count <= share * total or count == 1 < total:
        return
    raise DataError(
        redacted(
            f"{count:,} of {total:,} image files cannot be reached, such as {example} "
            f"({_cause(example)}). If that is right, raise features.images.max_unreachable_share."
        )
    )


def _cause(path: str) -> str:
    """Return why a file cannot be read, by trying it again."""
    try:
        filesystem, inner_path = files.located(image_files.openable(path))
    except ValueError:
        scheme = path.partition(":")[0]
        return f"{scheme}: paths cannot be opened; copy the files to a folder, a volume or a bucket"
    except OSError as error:
        return str(error).partition("\n")[0]
    try:
        with filesystem.open_input_file(inner_path) as file:
            file.read(1)
    except FileNotFoundError:
        return "there is no such file"
    except (OSError, ValueError) as error:
        return str(error).partition("\n")[0]
    return "the driver can read it, but an executor could not"
