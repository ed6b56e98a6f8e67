"""Searching the recipe's settings on validation likes, and writing a config with the best."""

import logging
import time

from npr_spark.config.loading import with_train_settings
from npr_spark.experiments.trials import Trials
from npr_spark.experiments.tuning import search, trials_table, tuned_yaml
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.results import ResultTable
from npr_spark.storage import files
from npr_spark.transforms.split import with_parts
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def tune(workspace: Workspace) -> list[ResultTable]:
    """Return a table of the best trials. The settings stay unless another trial scores higher."""
    config = workspace.config
    deadline = time.monotonic() + 60 * config.tune.minutes
    study = _without_test_likes(workspace)
    best, tried = search(config, Trials(study, features, config.evaluate.max_users), deadline)
    output = config.tune.output or f"{study.warehouse.folder}/tuned.yaml"
    files.write(output, tuned_yaml(with_train_settings(config, best)).encode())
    log.info("wrote %s", output)
    return [trials_table(tried)]


def _without_test_likes(workspace: Workspace) -> Workspace:
    """Return a study whose test likes are its own, since a fit adapts to its validation likes."""
    config = workspace.config
    share, recency = min(config.sample.validation, 0.25) or 0.1, config.train.recency
    study = workspace.namespace(
        "tune",
        seed=config.seed ^ 1,
        sample=config.sample.model_copy(update={"validation": share, "test": share}),
        train=config.train.machinery().model_copy(update={"recency": recency}),
    )
    ingest(study)
    likes = study.warehouse.read("likes")
    shares = config.sample.model_dump(include={"validation", "test"})
    parted = with_parts(likes.rows, seed=config.seed, latest=bool(recency), **shares)
    kept = parted.where("split != 'test'").select(*likes.columns)
    study.warehouse.write("likes", kept, likes.metadata)
    sample(study)
    return study
