"""Image lists against held-out likes, and product lists against judgements."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from npr_spark.config.sources import Source
from npr_spark.errors import ConfigError, DataError
from npr_spark.ingest import layouts
from npr_spark.ingest.catalog import with_same_id_type
from npr_spark.ingest.reader import read_source
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.products.precision import precision_by_rank
from npr_spark.ranking.metrics import PER_USER, f1
from npr_spark.scoring.image_lists import UserPartitions, list_metrics
from npr_spark.tables import PRODUCT_LISTS
from npr_spark.workspace import Workspace

Metrics = dict[tuple[str, int], dict[str, float]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    images: Metrics
    """By ranker (`model` or `popular`) and k."""
    products: list[dict[str, Any]]
    """`rank`, `judged`, `ap` and `wap`, for each rank."""


def evaluate(workspace: Workspace) -> Evaluation:
    """The metrics are also logged to the run that made each model."""
    sources = workspace.config.sources
    products_only = not sources.likes and (sources.photos or sources.judgements)
    if products_only and not sources.judgements:
        raise ConfigError(
            "product lists are evaluated against sources.judgements, which is not set"
        )
    return Evaluation(
        images={} if products_only else image_metrics(workspace),
        products=_product_metrics(workspace, sources.judgements) if sources.judgements else [],
    )


def _product_metrics(workspace: Workspace, source: Source) -> list[dict[str, Any]]:
    table = workspace.warehouse.read(PRODUCT_LISTS)
    lists = table.rows
    judgements = read_source(workspace.spark, source, layouts.JUDGEMENTS, workspace.frames)
    for column in layouts.JUDGEMENTS.key:
        lists, judgements = with_same_id_type(lists, judgements, column)
    judged = (
        lists.join(judgements, list(layouts.JUDGEMENTS.key)).select("rank", "judgement").toArrow()
    )
    if not len(judged):
        raise DataError(f"{source} judges no product that is in a user's list")
    ranks, verdicts = judged.to_pydict().values()
    by_rank = precision_by_rank(ranks, verdicts, max(ranks)).drop_null().to_pylist()
    name = workspace.registry.product_model
    workspace.registry.version(name, table.metadata.model_version).run.log_metrics(
        {f"judged/{m}_at_{row['rank']}": row[m] for row in by_rank for m in ("ap", "wap")}
    )
    return by_rank


def image_metrics(workspace: Workspace) -> Metrics:
    """The champion's held-out checkpoint on the test likes, beside the most popular items."""
    config = workspace.config
    version = workspace.registry.champion(workspace.registry.image_model)
    files = version.run.files(HELD_OUT)
    manifest = files.manifest()
    # Buckets are random samples of the users.
    share = min(1, config.evaluate.max_users / manifest.users)
    buckets = math.ceil(share * manifest.buckets)
    rows = list_metrics(
        UserPartitions.of_shards(workspace.spark, buckets, files.shard),
        partial(files.item_side, config.recommend.device),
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
