"""The paper's experiments (§6.3 to §6.7), as nested MLflow runs that resume where they stopped."""

import logging
import time
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.loading import updated
from npr_spark.config.schema import Sample
from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.comparison import Scores
from npr_spark.experiments.paper_findings import findings
from npr_spark.experiments.paper_grid import PRESETS, Changes, paper_grid
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.trials import Trials
from npr_spark.keys import key_of
from npr_spark.reporting.experiment import experiment_page
from npr_spark.results import ResultTable
from npr_spark.storage.metadata import TableMetadata
from npr_spark.storage.mlflow_runs import Run
from npr_spark.workspace import Workspace

SCORES, SCORES_FILE = "scores", "users.parquet"

log = logging.getLogger(__name__)


def experiment(workspace: Workspace) -> list[ResultTable]:
    """It registers no model, and leaves the warehouse's own tables alone."""
    config, settings = workspace.config, workspace.config.experiment
    preset, shares = PRESETS[settings.preset], settings.model_dump(include={"test", "validation"})
    side = workspace.namespace(
        "experiment", sample=Sample(**shares), train=config.train.machinery()
    )
    ingest(side)
    trials = Trials(side, min(preset.most_users, config.evaluate.max_users))
    protocol = {
        "data": _fingerprint(side),
        "seed": config.seed,
        "users": trials.most_users,
    } | shares

    results = {}
    with workspace.registry.run("experiment", key=key_of(protocol)) as parent:
        parent.log_params(protocol)
        for name, changes in paper_grid(preset, trials.contexts).items():
            trial = _trial(side.config, changes)
            results[name] = _scores(name, trial, trials, parent)
        found = findings(results, preset)
        page = experiment_page(found, results, preset)
        parent.log_text(f"{settings.preset}.html", page)
    log.info("wrote %s", side.warehouse.save(f"{settings.preset}.html", page))
    return found


def _trial(shared: Config, changes: Changes) -> Config:
    """The preset's settings for the recipe, under the user's, under those that make the model."""
    recipe, settings = changes["train"]["recipe"], shared.experiment
    train = {**PRESETS[settings.preset].train.get(recipe, {}), **settings.train.get(recipe, {})}
    return updated(shared, changes | {"train": train | changes["train"]})


def _scores(name: str, trial: Config, trials: Trials, parent: Run) -> Scores:
    """From the finished run with these settings, if there is one."""
    params: dict[str, Any] = {
        "recipe": trial.train.recipe,
        **asdict(trial.train.settings()),
        **trial.sample.model_dump(include={"draws_per_like", "negatives"}),
        "contexts": trial.features.model_dump(include=set[str](trial.train.contexts or ())),
        "image_network": trial.features.images.network,
        "image_revision": trials.inputs.metadata.get(
            "item_features", TableMetadata()
        ).image_revision,
        "release": metadata.version("npr-spark"),
    }
    registry, key = trials.workspace.registry, key_of([parent.id, params])
    if finished := registry.finished(key):
        log.info("%s: done already", name)
        with finished.files(SCORES).local(SCORES_FILE) as file:
            stored = pq.ParquetFile(file).read()
        return {metric: np.asarray(stored[metric]) for metric in stored.column_names}
    started = time.perf_counter()
    with registry.run(name, key=key, parent=parent, resume=False) as run:
        run.log_params(params)
        scores = trials.scores(trial, run.epoch_logger("train"))
        with run.folder(SCORES) as folder:
            pq.write_table(pa.table(scores), folder / SCORES_FILE)
        run.log_metrics(_means(scores))
    seconds = time.perf_counter() - started
    log.info("%s: recall@10 %.4f, in %.0f s", name, scores["recall_at_10"].mean(), seconds)
    return scores


def _means(scores: Scores) -> dict[str, float]:
    """Return each metric's mean, and the ends of its interval where it has one."""
    means = {}
    for metric, column in scores.items():
        mean = bootstrap.mean(column)
        means[metric] = mean.value
        if mean.is_bounded:
            means |= {f"{metric}_low": mean.low, f"{metric}_high": mean.high}
    return means


def _fingerprint(workspace: Workspace) -> str:
    """Of the likes and the items, whatever their order."""
    tables = (workspace.warehouse.read(name).rows for name in ("likes", "items"))
    return key_of([rows.agg(F.bit_xor(F.xxhash64(*rows.columns))).collect() for rows in tables])
