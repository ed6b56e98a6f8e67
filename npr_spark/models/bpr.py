"""Bayesian personalised ranking (§3.2). With contexts, it is VBPR, TBPR, GBPR or C-BPR."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.core.paired_products import paired_products
from npr_spark.models.cold_start import NewItems
from npr_spark.models.configs import POSITIVE
from npr_spark.models.pairwise import (
    ContextualConfig,
    Loss,
    PairNetwork,
    Pairs,
    PairwiseModel,
    ranking_losses,
)
from npr_spark.ranking.scorer import Scorer, Users, block_products
from npr_spark.training.optimisers import RowOptimiser, RowSGD

L2, CONTEXT_L2 = 0.02, {"visual": 0.01, "geo": 0.01, "topic": 0.1}
MOST_TUPLES_A_ROW = 4  # in a step, on average
MOST_UPDATES_A_STEP = 32


@dataclass(frozen=True)
class BPRConfig(ContextualConfig):
    """The settings of `BPR`."""

    search_space = {"learning_rate": [0.01, 0.05], "l2": [0.003, 0.01, 0.03, 0.1]}

    epochs: int = field(default=80, metadata=POSITIVE)
    batch_size: int = field(default=32_768, metadata=POSITIVE)
    learning_rate: float = field(default=0.02, metadata=POSITIVE)


class BPR(PairwiseModel):
    """BPR by stochastic gradient descent, whose rate falls to 97% after each pass."""

    config: BPRConfig
    # It makes every pass: on sparse likes, lists go on improving while the validation loss rises.
    schedule = {}
    decay = 0.97

    def new_network(self, users: int, contexts: dict[str, Tensor]) -> PairNetwork:
        return BPRNetwork(users, self.data.items, self.config.factors, contexts)

    def new_loss(self) -> Loss:
        l2 = self.config.l2_of(self.network.widths, lambda name: CONTEXT_L2.get(name, L2))
        return BPRLoss(self.network, l2, self.batch_size())

    def new_optimiser(self) -> RowOptimiser:
        return RowSGD(self.network, self.config.learning_rate, self.batch_size())

    def batch_size(self) -> int:
        rows = min(self.data.users, self.data.items) // self.group.size
        return min(super().batch_size(), MOST_TUPLES_A_ROW * (rows + 2))


class BPRNetwork(PairNetwork):
    """r = p·q + b + v·v̄ + t·t̄ + g·ḡ. This is Eq. 1, less the terms that cancel in a pair."""

    def __init__(
        self, users: int, items: int, factors: int, contexts: Mapping[str, Tensor]
    ) -> None:
        super().__init__(users, factors, contexts, (items, 1 + factors))  # a row is [b, q]

    def forward(self, pairs: Pairs, users: Tensor, items: Tensor) -> tuple[Tensor, ...]:
        """Return r_hj and r_hk."""
        p, tastes = users.tensor_split([self.widths["latent"]], dim=1)
        starts, places = 2 * pairs.user_starts, pairs.item_at.view(2, -1).T.flatten()
        scores = paired_products(starts, places, F.pad(p, (1, 0), value=1), items)
        if tastes.shape[1]:
            both = pairs.items.T.flatten()
            scores = scores + paired_products(starts, both, tastes.contiguous(), self.features)
        return scores.view(-1, 2).unbind(dim=1)

    def scorer(self) -> "BiasedFactors":
        rows = self.item_table.detach()
        features = self.features.view(len(rows), self.features.shape[1])
        return BiasedFactors(torch.cat([rows[:, 1:], features], dim=1), rows[:, 0], self.contexts)


class BPRLoss:
    """The objective of §3.2, negated, over `tuples_a_step`. Each tuple decays its own rows.

    `l2` holds λ for "item" (the biases too), for "latent" and for each context.
    """

    def __init__(self, model: PairNetwork, l2: Mapping[str, float], tuples_a_step: int) -> None:
        self.user_l2, self.item_l2 = model.per_column(l2), l2["item"]
        self.tuples_a_step = tuples_a_step

    def __call__(self, model: BPRNetwork, pairs: Pairs) -> Tensor:
        users, items = model.rows(pairs)
        first, second = model(pairs, users, items)
        losses = ranking_losses(first, second, pairs)
        if not model.training:
            return losses.mean()
        self._decay(users, pairs.user_at, self.user_l2)
        self._decay(items, pairs.item_at, self.item_l2)
        return losses.sum() / self.tuples_a_step

    def _decay(self, rows: Tensor, places: Tensor, l2: Tensor | float) -> None:
        """Add λ·θ to the gradient for each of a row's tuples, in fewer passes than autograd would.

        Updates that are made at once overshoot, so those of a very popular row are scaled down.
        """
        values, ones = rows.detach(), rows.new_ones(len(places))
        counts = rows.new_zeros(len(rows)).index_add_(0, places, ones)[:, None]
        decays, damping = counts * l2 / self.tuples_a_step, MOST_UPDATES_A_STEP / counts
        rows.register_hook(lambda grad: grad.addcmul(values, decays).mul_(damping.clamp(max=1)))


@dataclass(frozen=True)
class BiasedFactors(Scorer):
    """The score of BPR: an item's bias, plus a user's row times the item's."""

    remainder = None

    vectors: Tensor
    """q, then the contexts."""
    biases: Tensor
    contexts: dict[str, int]
    """The width of each context."""

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        queries = out.new_tensor(users.vectors)
        torch.addmm(self.biases[items], queries, self.vectors[items].T, out=out)

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        queries = self.vectors.new_tensor(users.vectors)
        blocks = block_products(queries, self.vectors[items], self.contexts)
        return blocks | {"popularity": self.biases[items]}

    def item_vectors(self, items: Array) -> Tensor:
        return self.vectors[items]

    def with_items(self, contexts: Mapping[str, Tensor], like_counts: Tensor) -> Self:
        rows = torch.cat([contexts[name] for name in self.contexts], dim=1)
        q, known = self.vectors.tensor_split([-rows.shape[1]], dim=1)
        new = NewItems.among([rows], [known], like_counts)
        vectors = torch.cat([new.extend(q), torch.cat([known, rows])], dim=1)
        return replace(self, vectors=vectors, biases=new.extend(self.biases))
