"""The champion's held-out checkpoint against the test likes, beside the most popular items."""

import logging
import math
from functools import partial

from npr_spark.core.ranking.metrics import PER_USER, f1
from npr_spark.core.versions.manifest import HELD_OUT
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.model_files import item_side
from npr_spark.transforms.image_lists import list_metrics, shard_rows

Metrics = dict[tuple[str, int], dict[str, float]]

log = logging.getLogger(__name__)


def evaluate(workspace: Workspace) -> Metrics:
    """Returns the metrics by ranker (`model` or `popular`) and k, and logs them to its run."""
    config = workspace.config
    version = workspace.registry.champion(config.mlflow.image_model)
    files = version.run.files(HELD_OUT)
    manifest = files.manifest()
    # Buckets are random samples of the users.
    share = min(1, config.evaluate.max_users / manifest.users)
    buckets = math.ceil(share * manifest.buckets)
    numbers = workspace.spark.range(buckets, numPartitions=buckets)
    rows = list_metrics(
        shard_rows(numbers, files.shard, manifest, "validation", "test"),
        manifest.users * buckets // manifest.buckets,
        partial(item_side, files),
        sorted(set(config.evaluate.k)),
        config.recommend.memory_mb,
    ).collect()
    if not rows:
        log.info("no test likes to score: see sample.test")
        return {}
    metrics = {
        (row.ranker, row.k): {name: row[name] for name in PER_USER}
        | {"f1": f1(row.precision, row.recall), "coverage": row.shown / manifest.items}
        for row in sorted(rows)
    }
    version.run.log_metrics(
        {
            f"test/{ranker}/{name}_at_{k}": value
            for (ranker, k), values in metrics.items()
            for name, value in values.items()
        }
    )
    log.info("scored version %d on %s users", version.number, f"{rows[0].users:,}")
    return metrics
