"""The default recipe: a pooled network, co-likes and contexts, blended and then re-ranked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.models.blend import Blend, block_names
from npr_spark.models.colikes import nearest_items
from npr_spark.models.pooled import Histories, ItemStatistics, PooledNetwork, SoftmaxLoss
from npr_spark.models.recency import HALF_LIVES
from npr_spark.models.recipes import warm_start
from npr_spark.models.recipes.presets import DefaultSettings
from npr_spark.models.recipes.warm_start import WarmStart
from npr_spark.models.reranked import Reranked, item_traits
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training import like_stream
from npr_spark.training.block_weights import Shortlists
from npr_spark.training.data import TrainingData
from npr_spark.training.optimisers import SphereAdagrad
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.reranking import fit_second_stage
from npr_spark.training.splits import Stage
from npr_spark.training.trainer import EarlyStopping, Report, fit

TEMPERATURES = (0.08, 0.12, 0.18, 0.27)  # the second serves where there are no validation likes
TRIAL_EPOCHS = 2
LEAST_GAIN, PATIENCE_IN_STEPS = 4e-3, 80
BLEND_USERS, SECOND_STAGE_USERS = 2000, 8000
BLEND_LIST, JUDGED_LIST = 200, 20
LEAST_STEPS_AN_EPOCH = 16
BYTES_PER_NEIGHBOUR = 8
LEARNED_ON_VALIDATION = ("weights", "activity_scale", "half_life")


@dataclass(frozen=True)
class Trainee:
    model: PooledNetwork
    loss: SoftmaxLoss
    optimiser: SphereAdagrad

    @property
    def fit(self) -> Callable[..., None]:
        return partial(fit, self.model, self.loss, self.optimiser)


def _lowest(trials: Iterator[tuple[float, Trainee]]) -> Trainee:
    """The loss falls and then rises with the temperature, so trials end at its first rise."""
    lowest, best = next(trials)
    for loss, trainee in trials:
        if loss >= lowest:
            break
        lowest, best = loss, trainee
    return best


def _with_best_half_life(blend: Blend, known: Users, held_out: sparse.csr_array) -> Blend:
    def ndcg(candidate: Blend) -> float:
        lists = top_k(candidate, known, known.likes, JUDGED_LIST)
        return per_user(lists, held_out, JUDGED_LIST)["ndcg"].mean()

    return max((replace(blend, half_life=torch.tensor(likes)) for likes in HALF_LIVES), key=ndcg)


class DefaultRecipe:
    """A group shares the network's steps. Each member works out the rest for itself."""

    def __init__(
        self,
        data: TrainingData,
        settings: DefaultSettings,
        seed: int,
        device: torch.device,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self.data, self.settings, self.seed, self.device = data, settings, seed, device
        self.group, self.rng = group, np.random.default_rng([seed, group.rank])
        self.trainee = self._untrained(settings.temperature or TEMPERATURES[1])
        self.blend = self._assemble("train")
        self.second_stage: tuple[Tensor, list[Tensor]] | None = None
        self.shares: dict[str, float] = {}
        self.inherited: list[Tensor] = []
        self.validated_at_likes = int(self.like_counts.sum())

    def start_from(self, start: WarmStart) -> None:
        """The vectors train on briefly. What validation decided stays until likes outgrow it."""
        self.settings = replace(
            self.settings,
            epochs=warm_start.EPOCHS,
            final_epochs=min(self.settings.final_epochs, warm_start.FINAL_EPOCHS),
            temperature=(temperature := self.settings.temperature or start.learned["temperature"]),
        )
        self.trainee = self._untrained(temperature)
        self.trainee.model.item_table.detach().copy_(start.latent(self.blend))
        if not start.still_fits(self.validated_at_likes):
            return
        self.validated_at_likes = int(start.learned["validated_at_likes"])
        kept = {name: getattr(start.scorer, name).to(self.device) for name in LEARNED_ON_VALIDATION}
        self.blend, self.inherited = replace(self.blend, **kept), start.layers(self.device)

    def fit_held_out(self, report: Report) -> None:
        if self.inherited:
            self._fit("train", self.settings.epochs, report)
            self.second_stage = self._traits("train"), self.inherited
            return
        known, held_out = like_stream.validation_users(self.data, SECOND_STAGE_USERS)
        # The network is judged by what it adds to the other blocks. Lists that stay the same
        # make that cheap to measure, and keep the measurements comparable.
        few = known[:BLEND_USERS], held_out[:BLEND_USERS]
        shortlists = Shortlists(self.blend, *few, BLEND_LIST)

        def validation_loss() -> float:
            shortlists.rescore_latent(self._blend())
            self.blend, loss = shortlists.fit()
            return self.group.mean(loss)

        def trial(temperature: float) -> tuple[float, Trainee]:
            self.trainee = self._untrained(temperature)
            self._fit("train", TRIAL_EPOCHS, report=lambda _: None)
            return validation_loss(), self.trainee

        stopping = None
        if shortlists.hits:
            steps = self.data.users / (self._batch_size() * self.group.size)
            patience = max(2, round(PATIENCE_IN_STEPS / max(steps, LEAST_STEPS_AN_EPOCH)))
            stopping = EarlyStopping(
                validation_loss, patience, cut=0.25 ** (1 / patience), least_gain=LEAST_GAIN
            )
            if self.settings.temperature is None:
                self.trainee = _lowest(map(trial, TEMPERATURES))
        self._fit("train", self.settings.epochs, report, stopping)
        validation_loss()
        if self.settings.recency and shortlists.hits:
            shortlists = Shortlists(_with_best_half_life(self.blend, *few), *few, BLEND_LIST)
            validation_loss()
        self.shares = dict(zip(self._block_names(), shortlists.shares(), strict=True))
        traits = self._traits("train")
        self.second_stage = traits, fit_second_stage(self.blend, traits, known, held_out)

    def fit_all(self, report: Report) -> None:
        kept = {n: getattr(self.blend, n) for n in LEARNED_ON_VALIDATION}
        del self.blend  # two at once would double the peak memory
        self.blend = replace(self._assemble("final"), **kept)
        self.trainee.optimiser.learning_rate = self.settings.learning_rate / 2
        self._fit("final", self.settings.final_epochs, report)
        if self.second_stage:
            self.second_stage = self._traits("final"), self.second_stage[1]

    def scorer(self) -> Blend:
        if not self.second_stage:
            return self._blend()
        scorer = Reranked.around(self._blend(), *self.second_stage)
        return scorer.indexed() if self.data.items >= self.settings.index_from_items else scorer

    def user_vectors(self, users: Array) -> Array:
        return self.data.attributes_of(users)

    def learned(self) -> dict[str, float]:
        weights = zip(self._block_names(), self.blend.weights[0].tolist(), strict=True)
        return {
            "temperature": self.trainee.loss.temperature,
            "validated_at_likes": self.validated_at_likes,
            **({"half_life": float(self.blend.half_life)} if self.settings.recency else {}),
            **{f"weight_{name}": weight for name, weight in weights},
            **{f"share_{name}": share for name, share in self.shares.items()},
        }

    def _block_names(self) -> list[str]:
        return block_names(self.data.contexts, bool(self.data.attributes))

    def _blend(self) -> Blend:
        self.blend.latent().copy_(self.trainee.model.item_table.detach())
        return self.blend

    def _untrained(self, temperature: float) -> Trainee:
        torch.manual_seed(self.seed)
        model = PooledNetwork(self.data.items, self.settings.factors).to(self.device)
        optimiser = SphereAdagrad(model, self.settings.learning_rate)
        return Trainee(model, SoftmaxLoss(temperature), optimiser)

    def _fit(
        self, stage: Stage, epochs: int, report: Report, stopping: EarlyStopping | None = None
    ) -> None:
        batches = partial(self.batches, stage)
        name = f"{stage}-{self.trainee.loss.temperature}-{epochs}-{stopping is not None}"
        self.trainee.fit(
            batches,
            epochs=epochs,
            report=report,
            stopping=stopping,
            group=self.group,
            checkpoints=self.data.checkpoints,
            name=name,
        )

    def _assemble(self, stage: Stage) -> Blend:
        """Popularity and co-likes come from this stage's likes only."""
        self.like_counts = like_stream.like_counts(self.data, stage)
        self.statistics = ItemStatistics(self.like_counts)
        affordable = self.settings.colike_memory_mb * 2**20 / BYTES_PER_NEIGHBOUR / self.data.items
        neighbours = max(1, min(self.settings.neighbours, int(affordable), self.data.items))
        buckets = like_stream.capped_buckets(self.data, stage)
        nearest = nearest_items(buckets, self.like_counts, neighbours)
        latent = self.trainee.model.item_table.detach()
        lifts = like_stream.attribute_lifts(self.data, stage)
        return Blend.assemble(latent, self.data.contexts, self.like_counts, nearest, lifts)

    def _traits(self, stage: Stage) -> Tensor:
        buckets = like_stream.capped_buckets(self.data, stage)
        return item_traits(self._blend(), buckets, self.like_counts)

    def _batch_size(self) -> int:
        fewest_steps = LEAST_STEPS_AN_EPOCH * self.group.size
        return max(1, min(self.settings.batch_size, self.data.users // fewest_steps))

    def batches(self, stage: Stage) -> Iterator[Histories]:
        for likes in like_stream.capped_buckets(self.data, stage, self.rng, self.group):
            order = self.rng.permutation(likes.shape[0])
            for users in np.array_split(order, -(-len(order) // self._batch_size())):
                negatives = self.settings.shared_negatives
                yield Histories.draw(likes[users], self.statistics, negatives, self.rng)
