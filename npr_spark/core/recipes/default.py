"""The default recipe: a pooled network, co-likes and contexts, blended on validation likes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from npr_spark.core.arrays import Array
from npr_spark.core.models.blend import Blend, block_names
from npr_spark.core.models.colikes import nearest_items
from npr_spark.core.models.pooled import Histories, PooledNetwork, SoftmaxLoss, pooling_weights
from npr_spark.core.recipes.presets import DefaultSettings
from npr_spark.core.training import like_stream
from npr_spark.core.training.block_weights import Shortlists
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.optimisers import SphereAdagrad
from npr_spark.core.training.splits import Stage
from npr_spark.core.training.trainer import EarlyStopping, Report, fit

VALIDATION_USERS = 3000
LEAST_STEPS_AN_EPOCH = 16
BYTES_PER_NEIGHBOUR = 8


class DefaultRecipe:
    def __init__(
        self, data: TrainingData, settings: DefaultSettings, seed: int, device: torch.device
    ) -> None:
        torch.manual_seed(seed)
        self.data, self.settings, self.device = data, settings, device
        self.rng = np.random.default_rng(seed)
        self.model = PooledNetwork(data.items, settings.factors).to(device)
        optimiser = SphereAdagrad(self.model, settings.learning_rate)
        self.fit = partial(fit, self.model, SoftmaxLoss(settings.temperature), optimiser)
        self.blend = self._assemble("train")

    def fit_held_out(self, report: Report) -> None:
        fit_network = partial(
            self.fit, partial(self._batches, "train"), epochs=self.settings.epochs, report=report
        )
        known, held_out = like_stream.validation_users(self.data, VALIDATION_USERS)
        if not held_out.nnz:
            fit_network()
            return
        # The network stops when it no longer adds to the other blocks. Lists that stay the same
        # make that cheap to measure, and keep the epochs comparable.
        shortlists = Shortlists(self._with_latent(weight=0), known, held_out)

        def validation_loss() -> float:
            shortlists.rescore_latent(self.scorer())
            return shortlists.fit()[1]

        fit_network(stopping=EarlyStopping(validation_loss, patience=3))
        self.blend, _ = Shortlists(self.scorer(), known, held_out).fit()

    def fit_all(self, report: Report) -> None:
        weights, scale = self.blend.weights, self.blend.activity_scale
        del self.blend  # two sets of co-likes at once would double the peak memory
        self.blend = replace(self._assemble("final"), weights=weights, activity_scale=scale)
        self.fit(partial(self._batches, "final"), epochs=self.settings.final_epochs, report=report)

    def scorer(self) -> Blend:
        self.blend.vectors[:, : self.settings.factors] = self.model.item_table.detach()
        return self.blend

    def user_vectors(self, users: Array) -> Array:
        return np.empty((len(users), 0), dtype=np.float32)

    def learned(self) -> dict[str, float]:
        names = (f"weight_{name}" for name in block_names(self.data.contexts))
        return dict(zip(names, self.blend.weights[0].tolist(), strict=True))

    def _with_latent(self, weight: float) -> Blend:
        weights = self.blend.weights.clone()
        weights[0, 0] = weight
        return replace(self.blend, weights=weights)

    def _assemble(self, stage: Stage) -> Blend:
        """Popularity and co-likes come from this stage's likes only."""
        like_counts = like_stream.like_counts(self.data, stage)
        affordable = self.settings.colike_memory_mb * 2**20 / BYTES_PER_NEIGHBOUR / self.data.items
        neighbours = max(1, min(self.settings.neighbours, int(affordable), self.data.items))
        buckets = partial(like_stream.capped_buckets, self.data, stage)
        nearest = nearest_items(buckets, like_counts, neighbours)
        latent = self.model.item_table.detach()
        self.pooling = pooling_weights(like_counts)
        return Blend.assemble(latent, self.data.contexts, like_counts, nearest)

    def _batches(self, stage: Stage) -> Iterator[Histories]:
        size = min(self.settings.batch_size, max(1, self.data.users // LEAST_STEPS_AN_EPOCH))
        for likes in like_stream.capped_buckets(self.data, stage, self.rng):
            order = self.rng.permutation(likes.shape[0])
            for users in np.array_split(order, -(-len(order) // size)):
                yield Histories.draw(
                    likes[users],
                    self.pooling,
                    self.settings.shared_negatives,
                    self.rng,
                    self.device,
                )
