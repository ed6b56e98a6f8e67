"""The neural baselines of §6.2: NCF (He et al. 2017) and the MLP pairwise ranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from npr_spark.core.arrays import Array
from npr_spark.models.pairwise import Loss, PairNetwork, Pairs, PairwiseModel, ranking_losses
from npr_spark.ranking.scorer import Scorer, Users
from npr_spark.training.trainer import Report

NCF_LAYERS, MLP_LAYERS = (64, 64, 64, 64), (200, 100, 100)
NEGATIVES_A_LIKE = 5
ITEMS_PER_STEP = 2048  # their hidden units stay in the cache
FINE_TUNING_RATE = 0.1  # of the rate for pre-training


class NCF(PairwiseModel):
    """Neural collaborative filtering. Each half is pre-trained, and their mean is fine-tuned."""

    network: "Perceptron"
    final_rate = FINE_TUNING_RATE

    def new_network(self, users: int, contexts: dict[str, Tensor]) -> PairNetwork:
        return Perceptron(users, self.data.items, self.config.factors, NCF_LAYERS, factorised=True)

    def new_loss(self) -> Loss:
        return pointwise_loss

    def fit_held_out(self, report: Report, name: str = "train") -> None:
        for shares, rate in [((1.0, 0.0), 1), ((0.0, 1.0), 1), ((0.5, 0.5), FINE_TUNING_RATE)]:
            self.network.shares, self.optimiser = shares, self.new_optimiser()
            self.optimiser.learning_rate *= rate
            super().fit_held_out(report, f"{name}-{shares[0]}")


class MLP(PairwiseModel):
    """The pairwise ranker: a perceptron over a user's and an item's embeddings."""

    def new_network(self, users: int, contexts: dict[str, Tensor]) -> PairNetwork:
        return Perceptron(users, self.data.items, self.config.factors, MLP_LAYERS, factorised=False)

    def new_loss(self) -> Loss:
        return pairwise_loss


class Tower(nn.Module):
    """A perceptron over a user's and an item's embeddings side by side.

    Its first layer is in two halves, so that ranking applies each to a row only once.
    """

    def __init__(self, factors: int, layers: Sequence[int]) -> None:
        super().__init__()
        self.user_half = nn.Linear(factors, layers[0])
        self.item_half = nn.Linear(factors, layers[0], bias=False)
        self.rest = nn.Sequential()
        for inputs, outputs in pairwise([*layers, 1]):
            self.rest.extend([nn.ReLU(inplace=True), nn.Linear(inputs, outputs)])
        for layer in self.modules():
            if isinstance(layer, nn.Linear):  # torch's own start fades away over five layers
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """Return the scores, from the outputs of the two halves."""
        return self.rest(users + items).squeeze(-1)


class Perceptron(PairNetwork):
    """r = a · h·(p∘q) + b · tower(p', q'), where (a, b) is `shares`. A row is [p, p'].

    The first term is NCF's generalised matrix factorisation, which the MLP ranker lacks.
    """

    def __init__(
        self, users: int, items: int, factors: int, layers: Sequence[int], *, factorised: bool
    ) -> None:
        width = factors * (1 + factorised)
        super().__init__(users, width, {}, (items, width))
        self.product_weights = nn.Parameter(torch.ones(width - factors))
        self.product_bias = nn.Parameter(torch.zeros(1))
        self.factors, self.layers = factors, list(layers)
        self.tower = Tower(factors, layers)
        self.shares = (0.5, 0.5) if factorised else (0.0, 1.0)

    def forward(self, pairs: Pairs) -> Tensor:
        """Return two rows, r_hj and r_hk."""
        split = [len(self.product_weights)]
        (p, tower_p), (q, tower_q) = (x.tensor_split(split, dim=1) for x in self.rows(pairs))

        def each_tuple(users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
            both = items.index_select(0, pairs.item_at).unflatten(0, (2, -1))
            return users.index_select(0, pairs.user_at), both

        scores, (product_share, tower_share) = pairs.label.new_zeros(()), self.shares
        if product_share:
            products = torch.linalg.vecdot(*each_tuple(p * self.product_weights, q))
            scores = scores + product_share * (products + self.product_bias)
        if tower_share:
            halves = self.tower.user_half(tower_p), self.tower.item_half(tower_q)
            scores = scores + tower_share * self.tower(*each_tuple(*halves))
        return scores

    def scorer(self) -> "PerceptronScores":
        return PerceptronScores(
            self.item_table.detach(),
            self.product_weights.detach() * self.shares[0],
            parameters_to_vector(self.tower.parameters()).detach(),
            self.factors,
            self.layers,
            self.shares[1],
        )


def pairwise_loss(model: Perceptron, pairs: Pairs) -> Tensor:
    """Return the mean ranking loss of the tuples."""
    first, second = model(pairs)
    return ranking_losses(first, second, pairs).mean()


def pointwise_loss(model: Perceptron, pairs: Pairs) -> Tensor:
    """Return the log loss, with each negative weighed as NEGATIVES_A_LIKE of them."""
    signs = torch.stack([pairs.label, -pairs.label])
    weights = torch.where(signs > 0, 1, NEGATIVES_A_LIKE) * (2 / (1 + NEGATIVES_A_LIKE))
    return -(F.logsigmoid(model(pairs) * signs) * weights).mean()


@dataclass(frozen=True)
class PerceptronScores(Scorer):
    """Scores every pair through the tower, at over 100 times the cost of a dot product."""

    remainder = "perceptron"

    item_table: Tensor
    product_weights: Tensor
    tower_weights: Tensor
    factors: int
    layers: list[int]
    """The width of each hidden layer of the tower."""
    tower_share: float

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        (p, tower_p), (q, tower_q) = self._halves(users, self.item_table[items])
        torch.mm(p * self.product_weights, q.T, out=out)
        asking = self._tower.user_half(tower_p)
        blocks = zip(tower_q.split(ITEMS_PER_STEP), out.split(ITEMS_PER_STEP, dim=1), strict=True)
        for some, block in blocks:
            offered = self._tower.item_half(some)
            for user, row in zip(asking, block, strict=True):
                row.add_(self._tower(user, offered), alpha=self.tower_share)

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        (p, _), (q, _) = self._halves(users, self.item_table[items])
        return {"latent": torch.linalg.vecdot((p * self.product_weights)[:, None], q)}

    def item_vectors(self, items: Array) -> Tensor:
        return self.item_table[items]

    def _halves(self, users: Users, items: Tensor) -> list[tuple[Tensor, ...]]:
        sides = items.new_tensor(users.vectors), items
        return [rows.tensor_split([len(self.product_weights)], dim=-1) for rows in sides]

    @cached_property
    def _tower(self) -> Tower:
        with torch.random.fork_rng(devices=[]):  # ranking must not change how training goes on
            tower = Tower(self.factors, self.layers).to(self.device).requires_grad_(False)
        vector_to_parameters(self.tower_weights, tower.parameters())
        return tower
