"""Fitting and scoring many models on one split, for `experiment` and `tune`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from npr_spark.config import Config
from npr_spark.config.schema import Features
from npr_spark.core.arrays import from_places
from npr_spark.errors import DataError
from npr_spark.evaluation.scores import Scores, UserMetrics
from npr_spark.fitting.inputs import TrainingInputs
from npr_spark.models.base import Model
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.splits import KNOWN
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
        scores = self._scores(model)
        at = {k: scores.metrics("trial", k) for k in LENGTHS}
        metrics = {f"{name}_at_{k}": at[k][name] for name in METRICS for k in LENGTHS}
        return metrics | {"likes": np.asarray(scores.table["activity"])}

    def _scores(self, model: Model) -> Scores:
        """Score the first users who have both training and test likes, a random sample."""
        scorer, parts, wanted = model.scorer(), [], self.most_users
        for _, bucket in model.data.own_buckets():
            likes, truth = bucket.likes(["train"]), bucket.likes(["test"])
            counts = np.diff(likes.indptr)
            rows = np.flatnonzero((counts > 0) & (np.diff(truth.indptr) > 0))[:wanted]
            known = bucket.likes(KNOWN["validation"])[rows]
            batch = Users(model.user_vectors(bucket.users[rows]), likes[rows])
            found = top_k(scorer, batch, known, max(LENGTHS))
            lists = pa.table({"row": found.user, "rank": found.rank, "item_id": found.item})
            users = {
                "user_id": bucket.user_ids().take(rows),
                "activity": counts[rows],
                "known": from_places(known),
                "truth": from_places(truth[rows]),
            }
            parts.append(Scores.of(pa.table(users), {"trial": lists}, max(LENGTHS)).table)
            if not (wanted := wanted - len(rows)):
                break
        if wanted == self.most_users:
            raise DataError("no user has both training likes and held-out likes to be scored on")
        return Scores(pa.concat_tables(parts))

    def _pin(self, settings: Features) -> None:
        workspace = self.study.configured(features=settings)
        self.features_job(workspace)
        self.features = settings
        self.inputs = TrainingInputs.pin(workspace.warehouse, workspace.config.train)
