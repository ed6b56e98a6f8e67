"""Fitting and scoring many models on one split, for `experiment` and `tune`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from npr_spark.config import Config
from npr_spark.config.schema import Features
from npr_spark.core.arrays import Array
from npr_spark.core.devices import chosen_device
from npr_spark.evaluation.trial_scores import trial_scores
from npr_spark.fitting.inputs import TrainingInputs
from npr_spark.jobs.features import features
from npr_spark.jobs.sample import sample
from npr_spark.models.recipes.choice import recipe_for
from npr_spark.training.data import Chunk, TrainingData
from npr_spark.training.process_group import SINGLE_PROCESS
from npr_spark.training.splits import POSITIVES, Stage
from npr_spark.training.trainer import Report
from npr_spark.training.tuple_draws import TUPLES_PER_CHUNK, TupleRule
from npr_spark.workspace import Workspace

BUCKETS_KEPT_DRAWN = 4


class Trials:
    """The workspace has been ingested, and its recipe is the default, whose tuples are small.

    The paper's tuples are drawn here, a bucket at a time, as `sample` would draw them. That
    spares a table for each sample size.
    """

    def __init__(self, workspace: Workspace, most_users: int) -> None:
        self.workspace, self.most_users = workspace, most_users
        sample(workspace)
        self._pin(workspace.config.features)
        self.contexts, self.items = list(self.inputs.context_widths), len(self.inputs.item_ids())

    def scores(self, config: Config, report: Report) -> dict[str, Array]:
        if config.features != self.features:
            self._pin(config.features)
        data = self.inputs.narrowed(config.train).data(self.items)
        if config.train.needs_negatives():
            data = self._with_drawn_tuples(data, config)
        device = chosen_device(config.train.device)
        recipe = recipe_for(data, config.train.settings(), config.seed, device)
        recipe.fit_held_out(report)
        buckets = (bucket for _, bucket in self.inputs.buckets(self.items, SINGLE_PROCESS))
        return trial_scores(recipe, buckets, self.most_users)

    def _pin(self, settings: Features) -> None:
        workspace = self.workspace.configured(features=settings)
        features(workspace)
        self.features = settings
        self.inputs = TrainingInputs.pin(workspace.warehouse, workspace.config.train)

    def _with_drawn_tuples(self, data: TrainingData, config: Config) -> TrainingData:
        sizes = self.inputs.notes["tuples"]["sizes"]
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
