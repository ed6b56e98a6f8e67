"""Fitting the paper's grid, as nested MLflow runs that resume where they stopped."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import metadata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from npr_spark.config import Config
from npr_spark.config.loading import updated
from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.scores import UserMetrics
from npr_spark.experiments.paper_grid import Preset, paper_grid
from npr_spark.experiments.trials import Trials
from npr_spark.ids import key_of
from npr_spark.storage.mlflow_runs import Run
from npr_spark.transforms.hashing import fingerprint

SCORES, SCORES_FILE = "scores", "users.parquet"

log = logging.getLogger(__name__)


@contextmanager
def experiment_run(trials: Trials) -> Iterator[Run]:
    """Open the parent run, which is an earlier one if the data, seed and split are the same."""
    study = trials.study
    data = key_of([fingerprint(study.warehouse.read(name).rows) for name in ("likes", "items")])
    protocol = {"data": data, "seed": study.config.seed, "users": trials.most_users}
    protocol |= study.config.experiment.shares()
    with study.registry.run("experiment", key=key_of(protocol)) as run:
        run.log_params(protocol)
        yield run


def grid_metrics(trials: Trials, preset: Preset, parent: Run) -> dict[str, UserMetrics]:
    """Return the metrics of each model of the grid, by name.

    A model has the preset's settings, under the user's, under those that make it that model.
    """
    shared, results = trials.study.config, {}
    for name, changes in paper_grid(preset, trials.contexts).items():
        recipe = changes["train"]["recipe"]
        train = {**preset.train.get(recipe, {}), **shared.experiment.train.get(recipe, {})}
        config = updated(shared, changes | {"train": train | changes["train"]})
        results[name] = _model_metrics(name, config, trials, parent)
    return results


def _model_metrics(name: str, config: Config, trials: Trials, parent: Run) -> UserMetrics:
    """Read a model's metrics from the finished run with its settings, or else fit it."""
    features = trials.inputs.metadata.get("item_features")
    params = {
        "recipe": config.train.recipe,
        **asdict(config.train.settings()),
        **config.sample.model_dump(include={"draws_per_like", "negatives"}),
        "contexts": config.features.model_dump(include=set[str](config.train.contexts or ())),
        "image_network": config.features.images.network,
        "image_revision": features and features.image_revision,
        "release": metadata.version("npr-spark"),
    }
    registry, key = trials.study.registry, key_of([parent.id, params])
    if finished := registry.finished(key):
        log.info("%s: done already", name)
        with finished.files(SCORES).local(SCORES_FILE) as file:
            stored = pq.ParquetFile(file).read()
        return {metric: np.asarray(stored[metric]) for metric in stored.column_names}
    started = time.perf_counter()
    with registry.run(name, key=key, parent=parent, resume=False) as run:
        run.log_params(params)
        metrics = trials.metrics(config, run.epoch_logger("train"))
        with run.folder(SCORES) as folder:
            pq.write_table(pa.table(metrics), folder / SCORES_FILE)
        run.log_metrics(_means(metrics))
    seconds = time.perf_counter() - started
    log.info("%s: recall@10 %.4f, in %.0f s", name, metrics["recall_at_10"].mean(), seconds)
    return metrics


def _means(metrics: UserMetrics) -> dict[str, float]:
    """Return each metric's mean, and the ends of its interval where it has one."""
    means = {}
    for name, column in metrics.items():
        mean = bootstrap.mean(column)
        means[name] = mean.value
        if mean.is_bounded:
            means |= {f"{name}_low": mean.low, f"{name}_high": mean.high}
    return means
