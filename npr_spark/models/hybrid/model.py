"""Training the hybrid: the latent network, the signals' weights and the second stage."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.devices import to_device
from npr_spark.errors import ConfigError
from npr_spark.models.base import Model, WarmStart
from npr_spark.models.hybrid.blend import Blend
from npr_spark.models.hybrid.config import HybridConfig
from npr_spark.models.hybrid.latent_network import Batch, LatentNetwork, Sampler, SoftmaxLoss
from npr_spark.models.hybrid.second_stage import fit_second_stage
from npr_spark.models.hybrid.signal import Signal, SignalData
from npr_spark.models.hybrid.signals import SIGNALS
from npr_spark.models.hybrid.signals.item_knn import ItemKNN
from npr_spark.models.hybrid.signals.latent import Latent
from npr_spark.models.hybrid.weights import Shortlists
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training import like_stream
from npr_spark.training.optimisers import SphereAdagrad
from npr_spark.training.splits import Stage
from npr_spark.training.trainer import EarlyStopping, Report, fit, no_report

TEMPERATURES = (0.08, 0.12, 0.18, 0.27)  # the second serves where there are no validation likes
HALF_LIVES = (None, 32.0, 8.0, 2.0)  # in likes, since users' paces differ so widely
TRIAL_EPOCHS = 2
LEAST_GAIN, PATIENCE_IN_STEPS = 4e-3, 80
BLEND_USERS, SECOND_STAGE_USERS, JUDGED_LIST = 2000, 8000, 20
LEAST_STEPS_AN_EPOCH = 16
WARM_EPOCHS, WARM_FINAL_EPOCHS = 1, 2
MOST_GROWTH = 0.07  # in likes: past it, weights kept from a warm start cost about 2% of NDCG


class TrainingState(NamedTuple):
    """The latent network, with what trains it."""

    network: LatentNetwork
    loss: SoftmaxLoss
    optimiser: SphereAdagrad


class Hybrid(Model):
    """The default model: latent vectors, item-kNN, C-NPR's contexts, popularity and attributes.

    Processes share the latent network's steps. Each works out the rest for itself.
    """

    config: HybridConfig

    def build(self, start: WarmStart | None) -> None:
        self.schedule = self.config  # a warm start shortens it
        self.state = self._untrained(self.config.temperature or TEMPERATURES[1])
        self.blend = Blend.of(self._fit_signals("train")).to(self.device)
        self.shares: dict[str, float] = {}
        self.inherited = False
        self.validated_at_likes = int(self.given.like_counts.sum())
        if start:
            self._start_from(start)

    def fit_held_out(self, report: Report) -> None:
        if self.inherited:
            self._fit_network("train", self.schedule.epochs, report)
            self._keep_latent()
            return
        known, held_out = like_stream.validation_users(self.data, SECOND_STAGE_USERS)
        # The network is judged by what it adds to the other signals. Lists that stay the same
        # make that cheap to measure, and keep the measurements comparable.
        few = known[:BLEND_USERS], held_out[:BLEND_USERS]
        shortlists, stopping = Shortlists(self.blend, *few), None
        if shortlists.hits:
            stopping = self._early_stopping(shortlists)
            if self.schedule.temperature is None:
                self._choose_temperature(shortlists)
        self._fit_network("train", self.schedule.epochs, report, stopping)
        self._fit_weights(shortlists)
        self._keep_latent()
        if self.config.recency and shortlists.hits:
            shortlists = Shortlists(_with_best_half_life(self.blend, *few), *few)
            self.blend = shortlists.fit()[0]
        self.shares = shortlists.shares()
        self.blend = replace(self.blend, second_stage=fit_second_stage(self.blend, known, held_out))

    def fit_all(self, report: Report) -> None:
        # The old signals go first: two sets at once would double the peak memory.
        names, self.blend = list(self.blend.signals), replace(self.blend, signals={})
        signals = self._fit_signals("final")
        self.blend = replace(self.blend, signals={name: signals[name] for name in names})
        self.state.optimiser.learning_rate = self.config.learning_rate / 2
        self._fit_network("final", self.schedule.final_epochs, report)
        self._keep_latent()

    def scorer(self) -> Blend:
        large = self.data.items >= self.config.index_from_items
        return self.blend.indexed() if large else self.blend

    def learned(self) -> dict[str, float]:
        learned = {
            "temperature": self.state.loss.temperature,
            "validated_at_likes": self.validated_at_likes,
            **{f"weight_{name}": weight for name, weight in self.blend.mean_weights().items()},
            **{f"share_{name}": share for name, share in self.shares.items()},
        }
        if self.config.recency:
            learned["half_life"] = self.blend.half_life or inf
        return learned

    def batches(self, stage: Stage) -> Iterator[Batch]:
        """Yield one epoch's batches of this process's users."""
        for likes in like_stream.capped_buckets(self.data, stage, self.rng, self.group):
            order = self.rng.permutation(likes.shape[0])
            for users in np.array_split(order, -(-len(order) // self._batch_size())):
                yield self.sampler.batch(likes[users], self.config.shared_negatives, self.rng)

    def _fit_signals(self, stage: Stage) -> dict[str, Signal]:
        counts = like_stream.like_counts(self.data, stage)
        self.given = SignalData(self.data, stage, self.config, counts, self._vectors())
        self.sampler = Sampler(counts)
        signals: dict[str, Signal] = {}
        for kind in (*SIGNALS, *self.config.extra_signal_classes()):
            fitted = kind.fit(self.given)
            if taken := signals.keys() & fitted.keys():
                raise ConfigError(f"two signals are named {min(taken)}")
            signals |= fitted
        return to_device(signals, self.device)

    def _untrained(self, temperature: float) -> TrainingState:
        torch.manual_seed(self.seed)
        network = LatentNetwork(self.data.items, self.config.factors).to(self.device)
        optimiser = SphereAdagrad(network, self.config.learning_rate)
        return TrainingState(network, SoftmaxLoss(temperature), optimiser)

    def _fit_network(
        self, stage: Stage, epochs: int, report: Report, stopping: EarlyStopping | None = None
    ) -> None:
        fit(
            *self.state,
            partial(self.batches, stage),
            epochs=epochs,
            report=report,
            stopping=stopping,
            group=self.group,
            checkpoints=self.data.checkpoints,
            name=f"{stage}-{self.state.loss.temperature}-{epochs}-{stopping is not None}",
        )

    def _fit_weights(self, shortlists: Shortlists) -> float:
        """Fit the blend's weights to the network as it is now, and return the validation loss."""
        shortlists.update("latent", self._latent())
        self.blend, loss = shortlists.fit()
        return self.group.mean(loss)

    def _early_stopping(self, shortlists: Shortlists) -> EarlyStopping:
        steps = self.data.users / (self._batch_size() * self.group.size)
        patience = max(2, round(PATIENCE_IN_STEPS / max(steps, LEAST_STEPS_AN_EPOCH)))
        loss = partial(self._fit_weights, shortlists)
        return EarlyStopping(loss, patience, cut=0.25 ** (1 / patience), least_gain=LEAST_GAIN)

    def _choose_temperature(self, shortlists: Shortlists) -> None:
        """Keep the best of short trials. The loss falls and then rises with the temperature."""
        lowest, best = inf, self.state
        for temperature in TEMPERATURES:
            self.state = self._untrained(temperature)
            self._fit_network("train", TRIAL_EPOCHS, no_report)
            if (loss := self._fit_weights(shortlists)) >= lowest:
                break
            lowest, best = loss, self.state
        self.state = best

    def _batch_size(self) -> int:
        fewest_steps = LEAST_STEPS_AN_EPOCH * self.group.size
        return max(1, min(self.config.batch_size, self.data.users // fewest_steps))

    def _vectors(self) -> Tensor:
        return self.state.network.item_table.detach()

    def _latent(self) -> Latent:
        """Return the latent signal over the network's own table, which changes as it trains."""
        latent = self.blend.signals["latent"]
        assert isinstance(latent, Latent)
        return replace(latent, vectors=self._vectors())

    def _keep_latent(self) -> None:
        trained = self._latent().trained(self.given)
        self.blend = replace(self.blend, signals=self.blend.signals | {"latent": trained})

    def _start_from(self, start: WarmStart) -> None:
        """Take an earlier model's vectors, and what validation decided unless likes outgrew it."""
        earlier, ids = start.items.scorer, start.items.item_ids
        if not isinstance(earlier, Blend) or ids.type != self.data.item_ids.type:
            return
        latent, knn = earlier.signals["latent"], self.blend.signals["colikes"]
        assert isinstance(latent, Latent)
        assert isinstance(knn, ItemKNN)
        if latent.vectors.shape[1] != self.config.factors:
            return
        temperature = self.config.temperature or start.learned["temperature"]
        final_epochs = min(self.config.final_epochs, WARM_FINAL_EPOCHS)
        self.schedule = replace(
            self.config, epochs=WARM_EPOCHS, final_epochs=final_epochs, temperature=temperature
        )
        self.state = self._untrained(temperature)

        rows = np.array(pc.index_in(self.data.item_ids, ids).fill_null(-1), dtype=np.int64)
        known = torch.from_numpy(rows >= 0)[:, None]
        vectors = latent.vectors.cpu()[rows.clip(0)] * known
        # A new item starts among its neighbours, or else where it is.
        pulls = torch.from_numpy(knn.graph @ vectors.numpy()) + 1e-6 * self._vectors().cpu()
        self._vectors().copy_(F.normalize(torch.where(known, vectors, pulls)))

        then = int(start.learned["validated_at_likes"])
        same_signals = earlier.signals.keys() == self.blend.signals.keys()
        if same_signals and abs(self.validated_at_likes / then - 1) <= MOST_GROWTH:
            self.blend = earlier.with_signals(self.blend.signals).to(self.device)
            self.inherited, self.validated_at_likes = True, then


def _with_best_half_life(blend: Blend, known: Users, held_out: sparse.csr_array) -> Blend:
    def ndcg(half_life: float | None) -> float:
        lists = top_k(replace(blend, half_life=half_life), known, known.likes, JUDGED_LIST)
        return per_user(lists, held_out, JUDGED_LIST)["ndcg"].mean()

    return replace(blend, half_life=max(HALF_LIVES, key=ndcg))
