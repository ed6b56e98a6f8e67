"""Training the second stage, on validation likes that the first has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from npr_spark.models.blend import Blend
from npr_spark.models.reranked import Reranked, correction, pair_features
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.block_weights import USERS_PER_STEP, credit_of
from npr_spark.training.optimisers import RowAdam
from npr_spark.training.trainer import EarlyStopping, fit

HIDDEN_UNITS = 48
LISTS_PER_STEP, STEPS_AN_EPOCH, EPOCHS = 128, 75, 10
LEARNING_RATE = 0.01
LEAST_LISTS = 50
CHECKED_EVERY = 6  # one list in so many decides when to stop
LEAST_STANDARD_ERRORS = 1  # a gain that could be chance is not kept
SHRINKAGE = 15.0  # in likes: with few of them, the network stays small and the blend decides


@dataclass(frozen=True)
class Examples:
    features: Tensor
    scores: Tensor
    """The blend's, and far below them where a list has no item."""
    credit: Tensor

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(
            *(x.index_select(0, rows) for x in (self.features, self.scores, self.credit))
        )


class Correction(nn.Module):
    """It starts by adding nothing."""

    def __init__(self, features: int) -> None:
        super().__init__()
        first = torch.randn(features, HIDDEN_UNITS + 1) / (3 * features) ** 0.5
        first[:, -1] = 0
        self.first = nn.Parameter(first)
        self.bias = nn.Parameter(torch.zeros(HIDDEN_UNITS + 1))
        self.last = nn.Parameter(torch.zeros(HIDDEN_UNITS))

    def forward(self, lists: Examples) -> Tensor:
        """How unlikely the held-out likes are in each list."""
        scores = lists.scores + correction(lists.features, self.first, self.bias, self.last)
        return -(scores.log_softmax(dim=1) * lists.credit).sum(dim=1)


def fit_second_stage(
    blend: Blend, traits: Tensor, known: Users, held_out: sparse.csr_array
) -> list[Tensor]:
    """The layers of a Reranked. They add nothing, unless they clearly improve on the blend."""
    examples = _examples(blend, traits, known, held_out)
    model = Correction(examples.features.shape[2]).to(traits.device)
    nothing = [torch.zeros_like(layer) for layer in model.parameters()]
    if len(examples.credit) < LEAST_LISTS:
        return nothing
    spread, mean = torch.std_mean(examples.features.flatten(0, 1), dim=0)
    spread[spread < 1e-3] = torch.inf  # nothing is learned of a constant, so it must not count
    examples.features.sub_(mean).div_(spread)
    numbers = torch.arange(len(examples.credit), device=traits.device)
    checked, taught = examples[numbers[::CHECKED_EVERY]], numbers[numbers % CHECKED_EVERY > 0]
    shrinkage = SHRINKAGE / int(examples.credit.count_nonzero())
    credit = examples.credit.sum(dim=1).mean()
    draws = torch.randint(len(taught), (EPOCHS, STEPS_AN_EPOCH, LISTS_PER_STEP))
    epochs: Iterator[Tensor] = iter(taught[draws])

    def loss(model: Correction, rows: Tensor) -> Tensor:
        size = model.first.square().sum() + model.last.square().sum()
        return model(examples[rows]).mean() / credit + shrinkage * size

    before = model(checked).detach()
    fit(
        model,
        loss,
        RowAdam(model, LEARNING_RATE),
        lambda: next(epochs),
        epochs=EPOCHS,
        report=lambda _: None,
        stopping=EarlyStopping(lambda: model(checked).mean().item(), patience=4, cut=0.3),
    )
    gains = before - model(checked).detach()
    if gains.mean() < LEAST_STANDARD_ERRORS * gains.std() / len(gains) ** 0.5:
        return nothing
    first, bias, last = (layer.detach() for layer in model.parameters())
    return [first / spread[:, None], bias - (mean / spread) @ first, last]


@torch.no_grad()
def _examples(blend: Blend, traits: Tensor, known: Users, held_out: sparse.csr_array) -> Examples:
    """The shortlists that hold a held-out like."""
    lists = top_k(blend, known, known.likes, Reranked.shortlist)
    items, scores = lists.padded(len(known), Reranked.shortlist)
    credit = credit_of(items, held_out)
    useful = np.flatnonzero(credit.any(axis=1))
    features = [
        pair_features(blend, traits, known[rows], items[rows], scores[rows])
        for rows in np.array_split(useful, len(useful) // USERS_PER_STEP + 1)
    ]
    scores = np.where(items < 0, -1e4, scores)
    return Examples(torch.cat(features), *map(traits.new_tensor, (scores[useful], credit[useful])))
