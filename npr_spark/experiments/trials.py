"""Fitting and scoring many models on one split, for `experiment` and `tune`."""

from collections.abc import Callable

import numpy as np
import pyarrow.compute as pc

from npr_spark.config import Config
from npr_spark.config.schema import Features
from npr_spark.errors import DataError
from npr_spark.evaluation.checkpoints import Checkpoint, score_checkpoints
from npr_spark.evaluation.scores import UserMetrics
from npr_spark.fitting.inputs import TrainingInputs
from npr_spark.training.trainer import Report
from npr_spark.training.tuple_draws import with_drawn_tuples
from npr_spark.workspace import Workspace

LENGTHS = (5, 10, 15, 20)
METRICS = ("precision", "recall", "ndcg")


class Trials:
    """Fits models on a study's split, and scores each on the same users.

    The study has been sampled for the default recipe, whose tuples are small. The paper's tuples
    are drawn here as `sample` would draw them, which spares a table for each sample size.
    """

    def __init__(
        self, study: Workspace, features_job: Callable[[Workspace], None], most_users: int
    ) -> None:
        self.study, self.features_job, self.most_users = study, features_job, most_users
        self._pin(study.config.features)
        self.contexts = list(self.inputs.context_widths)

    def metrics(self, config: Config, report: Report) -> UserMetrics:
        """Fit a model, and return each user's metrics, such as `recall_at_5`, and `likes`.

        `likes` is their number of training likes. `report` gets each epoch's figures.
        """
        if config.features != self.features:
            self._pin(config.features)
        data, sample = self.inputs.narrowed(config.train).data(), config.sample
        if config.train.needs_negatives():
            data = with_drawn_tuples(data, sample.draws_per_like, sample.negatives, config.seed)
        model = config.train.new_model(config.seed)
        next(model.fit_stages(data, lambda _: report))  # as far as the held-out checkpoint
        items, users = model.snapshot()
        has_likes = [np.asarray(pc.list_value_length(users[x])) > 0 for x in ("likes", "test")]
        # Users are in a random order, so the first are a sample.
        if not len(users := users.filter(np.all(has_likes, axis=0)).slice(0, self.most_users)):
            raise DataError("no user has both training likes and held-out likes to be scored on")
        scores = score_checkpoints(Checkpoint("trial", items, users), None, max(LENGTHS))
        at = {k: scores.metrics("trial", k) for k in LENGTHS}
        metrics = {f"{name}_at_{k}": at[k][name] for name in METRICS for k in LENGTHS}
        return metrics | {"likes": np.asarray(scores.table["activity"])}

    def _pin(self, settings: Features) -> None:
        workspace = self.study.configured(features=settings)
        self.features_job(workspace)
        self.features = settings
        self.inputs = TrainingInputs.pin(workspace.warehouse, workspace.config.train)
