"""The default recipe's network: a user is the pooled vectors of the items that they like."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array, row_of_entries

POOLED_SHARE = 0.5  # of a user's likes, at each step; the network has to predict the rest too


def pooling_weights(like_counts: Array) -> Array:
    """A like of a rare item says more about a user than a like of a hit."""
    return np.maximum(like_counts, 1).astype(np.float32) ** -0.25


class ItemStatistics:
    """What batches are drawn with, from a stage's like counts."""

    def __init__(self, like_counts: Array) -> None:
        self.pooling = pooling_weights(like_counts)
        # Popular items are the likeliest rivals of a like, so they are drawn more often.
        odds = np.maximum(like_counts, 1) ** 0.75
        self.log_odds, self.cumulative = np.log(odds, dtype=np.float32), odds.cumsum()

    def negatives(self, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Distinct items, and how often each was drawn."""
        drawn = self.cumulative.searchsorted(rng.random(draws) * self.cumulative[-1])
        return np.unique(drawn, return_counts=True)


@dataclass(frozen=True)
class Histories:
    """A batch of users with their likes, and negatives that they share."""

    items: Tensor
    """The distinct items of the batch, negatives first."""
    like_user: Tensor
    like_at: Tensor
    """Each like's place in `items`."""
    pooled_at: Tensor
    pooled_weight: Tensor
    pooled_start: Tensor
    liked_negatives: Tensor
    """Two rows, user and place: the shared negatives that are not negative for that user."""
    negative_offsets: Tensor
    like_offsets: Tensor
    """Added to the scores, these undo the bias of drawing popular items more often."""

    @classmethod
    def draw(
        cls,
        likes: sparse.csr_array,
        statistics: ItemStatistics,
        negatives: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> "Histories":
        shared, repeats = statistics.negatives(negatives, rng)
        items = np.r_[shared, np.setdiff1d(likes.indices, shared)]
        place = np.empty(likes.shape[1], dtype=np.int64)
        place[items] = np.arange(len(items))
        user, at = row_of_entries(likes), place[likes.indices]
        pooled = rng.random(len(at)) < POOLED_SHARE

        def send(array: Array) -> Tensor:
            return torch.as_tensor(array, device=device)

        return cls(
            items=send(items),
            like_user=send(user),
            like_at=send(at),
            pooled_at=send(at[pooled]),
            pooled_weight=send(statistics.pooling[likes.indices[pooled]]),
            pooled_start=send(np.searchsorted(user[pooled], np.arange(likes.shape[0]))),
            liked_negatives=send(np.stack([user, at])[:, at < len(shared)]),
            negative_offsets=send(np.log(repeats, dtype=np.float32) - statistics.log_odds[shared]),
            like_offsets=send(-statistics.log_odds[likes.indices]),
        )


class PooledNetwork(nn.Module):
    """Unit-length item vectors, and nothing else: its size does not depend on the users."""

    def __init__(self, items: int, factors: int) -> None:
        super().__init__()
        self.item_table = nn.Parameter(F.normalize(torch.randn(items, factors), dim=1))

    def forward(self, batch: Histories) -> tuple[Tensor, Tensor]:
        """The vectors of the batch's users and of its items."""
        items = F.embedding(batch.items, self.item_table, sparse=True)
        pooled = F.embedding_bag(
            batch.pooled_at,
            items,
            batch.pooled_start,
            mode="sum",
            per_sample_weights=batch.pooled_weight,
        )
        return F.normalize(pooled, dim=1, eps=1e-3), items


@dataclass(frozen=True)
class SoftmaxLoss:
    """Each like against all the shared negatives. A user's likes share one denominator."""

    temperature: float

    def __call__(self, model: PooledNetwork, batch: Histories) -> Tensor:
        users, items = model(batch)
        users = users / self.temperature
        negatives = items[: len(batch.negative_offsets)]
        against = torch.addmm(batch.negative_offsets, users, negatives.T)
        with torch.no_grad():  # a masked entry has no weight in the softmax, so no gradient either
            against[tuple(batch.liked_negatives)] = -1e4
        denominator = against.logsumexp(dim=1).index_select(0, batch.like_user)
        liked = torch.linalg.vecdot(
            users.index_select(0, batch.like_user), items.index_select(0, batch.like_at)
        )
        return F.softplus(denominator - liked - batch.like_offsets).mean()
