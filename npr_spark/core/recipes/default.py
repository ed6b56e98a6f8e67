"""The default recipe: a pooled network, co-likes and contexts, blended on validation likes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
import torch

from npr_spark.core.arrays import Array
from npr_spark.core.models.blend import Blend, block_names
from npr_spark.core.models.colikes import nearest_items
from npr_spark.core.models.pooled import Histories, ItemStatistics, PooledNetwork, SoftmaxLoss
from npr_spark.core.recipes.presets import DefaultSettings
from npr_spark.core.training import like_stream
from npr_spark.core.training.block_weights import Shortlists
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.optimisers import SphereAdagrad
from npr_spark.core.training.splits import Stage
from npr_spark.core.training.trainer import EarlyStopping, Report, fit

TEMPERATURES = (0.15, 0.08, 0.25)  # the first serves where there are no validation likes
TRIAL_EPOCHS = 2
VALIDATION_USERS = 3000
SHORTLISTS = (200, 50)  # long lists find the weights, and short ones refine them for the top
LEAST_STEPS_AN_EPOCH = 16
BYTES_PER_NEIGHBOUR = 8


@dataclass(frozen=True)
class Trainee:
    model: PooledNetwork
    loss: SoftmaxLoss
    optimiser: SphereAdagrad


class DefaultRecipe:
    def __init__(
        self, data: TrainingData, settings: DefaultSettings, seed: int, device: torch.device
    ) -> None:
        self.data, self.settings, self.seed, self.device = data, settings, seed, device
        self.rng = np.random.default_rng(seed)
        self.trainee = self._untrained(settings.temperature or TEMPERATURES[0])
        self.blend = self._assemble("train")

    def fit_held_out(self, report: Report) -> None:
        known, held_out = like_stream.validation_users(self.data, VALIDATION_USERS)
        if not held_out.nnz:
            self._fit("train", self.settings.epochs, report)
            return
        # The network is judged by what it adds to the other blocks. Lists that stay the same
        # make that cheap to measure, and keep the measurements comparable.
        shortlists = Shortlists(self.blend.without_latent(), known, held_out, SHORTLISTS[0])

        def validation_loss() -> float:
            shortlists.rescore_latent(self.scorer())
            return shortlists.fit()[1]

        def trial(temperature: float) -> tuple[float, Trainee]:
            self.trainee = self._untrained(temperature)
            self._fit("train", TRIAL_EPOCHS, report=lambda _: None)
            return validation_loss(), self.trainee

        if self.settings.temperature is None:
            _, self.trainee = min(map(trial, TEMPERATURES), key=itemgetter(0))
        stopping = EarlyStopping(validation_loss, patience=4, cut=0.7, least_gain=5e-4)
        self._fit("train", self.settings.epochs, report, stopping)
        for length in SHORTLISTS:
            self.blend, _ = Shortlists(self.scorer(), known, held_out, length).fit()

    def fit_all(self, report: Report) -> None:
        weights, scale = self.blend.weights, self.blend.activity_scale
        del self.blend  # two at once would double the peak memory
        self.blend = replace(self._assemble("final"), weights=weights, activity_scale=scale)
        self.trainee.optimiser.learning_rate = self.settings.learning_rate / 2
        self._fit("final", self.settings.final_epochs, report)

    def scorer(self) -> Blend:
        self.blend.vectors[:, : self.settings.factors] = self.trainee.model.item_table.detach()
        return self.blend

    def user_vectors(self, users: Array) -> Array:
        return np.empty((len(users), 0), dtype=np.float32)

    def learned(self) -> dict[str, float]:
        names = (f"weight_{name}" for name in block_names(self.data.contexts))
        weights = dict(zip(names, self.blend.weights[0].tolist(), strict=True))
        return {"temperature": self.trainee.loss.temperature, **weights}

    def _untrained(self, temperature: float) -> Trainee:
        torch.manual_seed(self.seed)
        model = PooledNetwork(self.data.items, self.settings.factors).to(self.device)
        optimiser = SphereAdagrad(model, self.settings.learning_rate)
        return Trainee(model, SoftmaxLoss(temperature), optimiser)

    def _fit(
        self, stage: Stage, epochs: int, report: Report, stopping: EarlyStopping | None = None
    ) -> None:
        model, loss, optimiser = self.trainee.model, self.trainee.loss, self.trainee.optimiser
        batches = partial(self._batches, stage)
        fit(model, loss, optimiser, batches, epochs=epochs, report=report, stopping=stopping)

    def _assemble(self, stage: Stage) -> Blend:
        """Popularity and co-likes come from this stage's likes only."""
        like_counts = like_stream.like_counts(self.data, stage)
        affordable = self.settings.colike_memory_mb * 2**20 / BYTES_PER_NEIGHBOUR / self.data.items
        neighbours = max(1, min(self.settings.neighbours, int(affordable), self.data.items))
        buckets = partial(like_stream.capped_buckets, self.data, stage)
        nearest = nearest_items(buckets, like_counts, neighbours)
        latent = self.trainee.model.item_table.detach()
        self.statistics = ItemStatistics(like_counts)
        return Blend.assemble(latent, self.data.contexts, like_counts, nearest)

    def _batches(self, stage: Stage) -> Iterator[Histories]:
        size = min(self.settings.batch_size, max(1, self.data.users // LEAST_STEPS_AN_EPOCH))
        for likes in like_stream.capped_buckets(self.data, stage, self.rng):
            order = self.rng.permutation(likes.shape[0])
            for users in np.array_split(order, -(-len(order) // size)):
                yield Histories.draw(
                    likes[users],
                    self.statistics,
                    self.settings.shared_negatives,
                    self.rng,
                    self.device,
                )
