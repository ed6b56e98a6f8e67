"""Training the second stage, on validation likes that the first has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from npr_spark.models.hybrid.blend import SHORTLIST, Blend, SecondStage
from npr_spark.models.hybrid.weights import credit_of
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.optimisers import RowAdam
from npr_spark.training.trainer import EarlyStopping, fit

HIDDEN_UNITS = 48
USERS_PER_STEP = 64  # their gathered vectors stay in the cache
LISTS_PER_STEP, EPOCHS = 128, 10
PASSES_AN_EPOCH, FEWEST_STEPS, MOST_STEPS = 8, 25, 75
LEARNING_RATE = 0.01
LEAST_LISTS = 50
CHECKED_EVERY = 6  # one list in so many decides when to stop
LEAST_STANDARD_ERRORS = 1  # a gain that could be chance is not kept
SHRINKAGE = 15.0  # in likes: with few of them, the network stays small and the blend decides


@dataclass(frozen=True)
class Examples:
    """Shortlists that hold a held-out like, with a row for each."""

    features: Tensor
    scores: Tensor
    """The blend's, and far below them where a list has no item."""
    credit: Tensor

    def __getitem__(self, rows: Tensor) -> "Examples":
        return Examples(
            *(x.index_select(0, rows) for x in (self.features, self.scores, self.credit))
        )


class Correction(nn.Module):
    """The second stage while it trains. It starts by adding nothing."""

    def __init__(self, features: int) -> None:
        super().__init__()
        first = torch.randn(features, HIDDEN_UNITS + 1) / (3 * features) ** 0.5
        first[:, -1] = 0
        self.first = nn.Parameter(first)
        self.bias = nn.Parameter(torch.zeros(HIDDEN_UNITS + 1))
        self.last = nn.Parameter(torch.zeros(HIDDEN_UNITS))

    def forward(self, lists: Examples) -> Tensor:
        """Return how unlikely the held-out likes are in each list."""
        scores = lists.scores + SecondStage([], self.first, self.bias, self.last)(lists.features)
        return -(scores.log_softmax(dim=1) * lists.credit).sum(dim=1)


def fit_second_stage(blend: Blend, known: Users, held_out: sparse.csr_array) -> SecondStage | None:
    """Return a second stage for the blend, or None unless it clearly improves on the blend."""
    lists = top_k(replace(blend), known, known.likes, SHORTLIST)  # a copy, whose cache then goes
    items, scores = lists.padded(len(known), SHORTLIST)
    credit = credit_of(items, held_out)
    useful = np.flatnonzero(credit.any(axis=1))
    if len(useful) < LEAST_LISTS:
        return None
    steps = []
    for rows in np.array_split(useful, len(useful) // USERS_PER_STEP + 1):
        features = blend.features(known[rows], items[rows], scores[rows])
        steps.append(torch.stack(list(features.values()), dim=2))
    scores = np.where(items < 0, -1e4, scores)
    targets = map(blend.weights.new_tensor, (scores[useful], credit[useful]))
    return _fit(Examples(torch.cat(steps), *targets), list(features))


def _fit(examples: Examples, inputs: list[str]) -> SecondStage | None:
    device = examples.features.device
    model = Correction(len(inputs)).to(device)
    spread, mean = torch.std_mean(examples.features.flatten(0, 1), dim=0)
    spread[spread < 1e-3] = torch.inf  # nothing is learned of a constant, so it must not count
    examples.features.sub_(mean).div_(spread)
    numbers = torch.arange(len(examples.credit), device=device)
    checked = examples[numbers[::CHECKED_EVERY]]
    trained_on = numbers[numbers % CHECKED_EVERY > 0]
    shrinkage = SHRINKAGE / int(examples.credit.count_nonzero())
    credit = examples.credit.sum(dim=1).mean()
    steps = np.clip(PASSES_AN_EPOCH * len(trained_on) // LISTS_PER_STEP, FEWEST_STEPS, MOST_STEPS)
    draws = torch.randint(len(trained_on), (EPOCHS, int(steps), LISTS_PER_STEP))
    epochs: Iterator[Tensor] = iter(trained_on[draws])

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
        stopping=EarlyStopping(lambda: model(checked).mean().item(), patience=4, cut=0.3),
    )
    gains = before - model(checked).detach()
    if gains.mean() < LEAST_STANDARD_ERRORS * gains.std() / len(gains) ** 0.5:
        return None
    first, bias, last = (layer.detach() for layer in model.parameters())
    return SecondStage(inputs, first / spread[:, None], bias - (mean / spread) @ first, last)
