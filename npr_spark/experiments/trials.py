"""Fitting and scoring many models on one split, for `experiment` and `tune`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from npr_spark.config import Config
from npr_spark.config.schema import Features
from npr_spark.core.arrays import from_places
from npr_spark.core.devices import chosen_device
from npr_spark.errors import DataError
from npr_spark.evaluation.scores import Scores, UserMetrics
from npr_spark.fitting.inputs import TrainingInputs
from npr_spark.models.recipes.choice import recipe_for
from npr_spark.models.recipes.recipe import Recipe
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.data import Chunk, TrainingData
from npr_spark.training.splits import KNOWN, POSITIVES, Stage
from npr_spark.training.team import ALONE
from npr_spark.training.trainer import Report
from npr_spark.training.tuple_draws import TUPLES_PER_CHUNK, TupleRule
from npr_spark.workspace import Workspace

LENGTHS = (5, 10, 15, 20)
METRICS = ("precision", "recall", "ndcg")
BUCKETS_KEPT_DRAWN = 4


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
        self.contexts, self.items = list(self.inputs.context_widths), len(self.inputs.item_ids())

    def metrics(self, config: Config, report: Report) -> UserMetrics:
        """Fit a model, and return each user's metrics, such as `recall_at_5`, and `likes`.

        `likes` is their number of training likes. `report` gets each epoch's figures.
        """
        if config.features != self.features:
            self._pin(config.features)
        data = self.inputs.narrowed(config.train).data(self.items)
        if config.train.needs_negatives():
            data = self._with_drawn_tuples(data, config)
        device = chosen_device(config.train.device)
        recipe = recipe_for(data, config.train.settings(), config.seed, device)
        recipe.fit_held_out(report)
        scores = self._scores(recipe)
        at = {k: scores.metrics("trial", k) for k in LENGTHS}
        metrics = {f"{name}_at_{k}": at[k][name] for name in METRICS for k in LENGTHS}
        return metrics | {"likes": np.asarray(scores.table["activity"])}

    def _scores(self, recipe: Recipe) -> Scores:
        """Score the first users who have both training and test likes, a random sample."""
        scorer, parts, wanted = recipe.scorer(), [], self.most_users
        for _, bucket in self.inputs.buckets(self.items, ALONE):
            likes, truth = bucket.likes(["train"]), bucket.likes(["test"])
            counts = np.diff(likes.indptr)
            rows = np.flatnonzero((counts > 0) & (np.diff(truth.indptr) > 0))[:wanted]
            known = bucket.likes(KNOWN["validation"])[rows]
            batch = Users(recipe.user_vectors(bucket.users[rows]), likes[rows])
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

    def _with_drawn_tuples(self, data: TrainingData, config: Config) -> TrainingData:
        sizes = self.inputs.metadata["tuples"].sizes
        rule = TupleRule(sizes, config.sample.draws_per_like, config.sample.negatives, config.seed)

        @lru_cache(BUCKETS_KEPT_DRAWN)
        def drawn(number: int, stage: Stage) -> Chunk:
            return rule.tuples(number, self.inputs.bucket(number, self.items), stage)

        def read(files: Sequence[tuple[int, Stage]]) -> Iterator[Chunk]:
            for tuples in (drawn(*file) for file in files):
                for first in range(0, len(tuples["user"]), TUPLES_PER_CHUNK):
                    yield {name: x[first : first + TUPLES_PER_CHUNK] for name, x in tuples.items()}

        files = {
            stage: [(n, (n, stage)) for n in range(data.buckets) if sizes[f"{stage}_likes"]]
            for stage in POSITIVES
        }
        return replace(data, files=files, read=read)
