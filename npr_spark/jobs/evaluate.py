"""Image lists against held-out likes, and product lists against judgements."""

import logging
from dataclasses import dataclass
from typing import Any

from npr_spark.config.sources import Source
from npr_spark.errors import ConfigError, DataError
from npr_spark.evaluation.scores import BASELINE
from npr_spark.fitting.held_out_scores import held_out_scores
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.products.precision import precision_by_rank
from npr_spark.results import ResultTable
from npr_spark.tables import PRODUCT_LISTS
from npr_spark.workspace import Workspace

Metrics = dict[tuple[str, int], dict[str, float]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """The metrics of the image model and of the product lists. Either may be empty."""

    images: Metrics
    """By ranker (`model` or `popular`) and k."""
    products: list[dict[str, Any]]
    """`rank`, `judged`, `ap` and `wap`, for each rank."""

    @property
    def tables(self) -> list[ResultTable]:
        """The metrics as the command line prints them."""
        images = [{"ranker": x, "k": k, **values} for (x, k), values in self.images.items()]
        titled = {"On held-out likes": images, "On judged products": self.products}
        return [ResultTable.of(title, rows) for title, rows in titled.items() if rows]


def evaluate(workspace: Workspace) -> Evaluation:
    """Return the metrics that the sources allow, and log them to the run of each model."""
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
    # These import Spark, which the image metrics do not need.
    from npr_spark.ingest import schemas
    from npr_spark.ingest.id_joins import with_same_id_type
    from npr_spark.ingest.reader import read_source

    table = workspace.warehouse.read(PRODUCT_LISTS)
    lists = table.rows
    judgements = read_source(workspace.spark, source, schemas.JUDGEMENTS, workspace.frames)
    for column in schemas.JUDGEMENTS.key:
        lists, judgements = with_same_id_type(lists, judgements, column)
    judged = (
        lists.join(judgements, list(schemas.JUDGEMENTS.key)).select("rank", "judgement").toArrow()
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
    """Return the champion's metrics on its test likes, beside the most popular items'."""
    registry, settings = workspace.registry, workspace.config.evaluate
    version = registry.champion(registry.image_model)
    scores = held_out_scores(registry, version, settings)
    if not len(scores):
        log.info("no test likes to score: see sample.test")
        return {}
    catalog_size = version.run.files(HELD_OUT).manifest().items
    metrics = {
        (name, k): scores.means(ranker, k, catalog_size)
        for name, ranker in {"model": scores.rankers[0], "popular": BASELINE}.items()
        for k in sorted(set(settings.k))
    }
    version.run.log_metrics(
        {
            f"test/{ranker}/{name}_at_{k}": value
            for (ranker, k), values in metrics.items()
            for name, value in values.items()
        }
    )
    log.info("scored version %d on %s users", version.number, f"{len(scores):,}")
    return metrics
