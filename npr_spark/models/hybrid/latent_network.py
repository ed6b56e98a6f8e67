"""The network behind the latent signal, in which a user is the pooled vectors of their likes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array, distinct, row_of_entries
from npr_spark.core.paired_products import paired_products, weighted_sums
from npr_spark.models.hybrid.signal import pooling_weights
from npr_spark.training.process_group import row_gradient

POOLED_SHARE = 0.5  # of a user's likes, at each step; the network has to predict the rest too
SHORTEST_POOL = 1e-3


@dataclass(frozen=True)
class Batch:
    """A batch of users with their likes, and negatives that they share."""

    like_starts: Tensor
    like_user: Tensor
    like_item: Tensor
    pooling: Tensor
    """Each like's weight in its user's vector. Zero for those that are left out."""
    negatives: Tensor
    liked_negatives: Tensor
    """Two rows, user and place: the shared negatives that are not negative for that user."""
    negative_offsets: Tensor
    like_offsets: Tensor
    """Added to the scores, these undo the bias of drawing popular items more often."""
    items: Tensor
    """The distinct items of the batch, negatives first."""
    by_item: Tensor
    """The likes in the order of `items`."""
    item_starts: Tensor

    def user_sums(self, table: Tensor, weights: Tensor) -> Tensor:
        """Return, for each user, the weighted sum of their likes' rows."""
        return weighted_sums(self.like_starts, self.like_item, weights, table)

    def item_sums(self, rows: list[Tensor], weights: list[Tensor]) -> Tensor:
        """Return, for each item, the weighted sum of its fans' rows, over several sets of both."""
        fans = self.like_user[self.by_item]
        places = torch.stack([fans + n * len(rows[0]) for n in range(len(rows))], dim=1)
        each = torch.stack(weights, dim=1)[self.by_item].flatten()
        return weighted_sums(self.item_starts * len(rows), places.flatten(), each, torch.cat(rows))


class Sampler:
    """Draws batches, by a stage's like counts."""

    def __init__(self, like_counts: Array) -> None:
        self.pooling = pooling_weights(like_counts)
        # Popular items are the hardest negatives, so they are drawn more often.
        odds = np.maximum(like_counts, 1) ** 0.75
        self.log_odds, self.cumulative = np.log(odds, dtype=np.float32), odds.cumsum()

    def negatives(self, draws: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return distinct items, and how often each was drawn."""
        points = (np.arange(draws) + rng.random(draws)) * (self.cumulative[-1] / draws)
        return np.unique(self.cumulative[:-1].searchsorted(points), return_counts=True)

    def batch(self, likes: sparse.csr_array, negatives: int, rng: np.random.Generator) -> Batch:
        """Return a batch of these users' likes, with so many shared negatives."""
        shared, repeats = self.negatives(negatives, rng)
        user, item = row_of_entries(likes), likes.indices.astype(np.int64)
        items, places = distinct(np.r_[shared, item])
        place = places[len(shared) :]
        by_item = sparse.csr_array((user, (place, np.arange(len(item)))), (len(items), len(item)))
        arrays = {
            "like_starts": likes.indptr.astype(np.int64),
            "like_user": user,
            "like_item": item,
            "pooling": self.pooling[item] * (rng.random(len(item)) < POOLED_SHARE),
            "negatives": shared,
            "liked_negatives": np.stack([user, place])[:, place < len(shared)],
            "negative_offsets": np.log(repeats, dtype=np.float32) - self.log_odds[shared],
            "like_offsets": -self.log_odds[item],
            "items": items,
            "by_item": by_item.indices.astype(np.int64),
            "item_starts": by_item.indptr.astype(np.int64),
        }
        return Batch(**{name: torch.from_numpy(array) for name, array in arrays.items()})


class LatentNetwork(nn.Module):
    """Unit-length item vectors, and nothing else: its size does not depend on the users."""

    tables = ("item_table",)

    def __init__(self, items: int, factors: int) -> None:
        super().__init__()
        self.item_table = nn.Parameter(F.normalize(torch.randn(items, factors), dim=1))


@dataclass(frozen=True)
class SoftmaxLoss:
    """Each like against all the shared negatives. A user's likes share one denominator."""

    temperature: float

    def __call__(self, model: LatentNetwork, batch: Batch) -> Tensor:
        return _Softmax.apply(model.item_table, batch, self.temperature)


class _Softmax(torch.autograd.Function):
    """Autograd would make a vector for each like, many times over. This makes none."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, batch: Batch, temperature: float) -> Tensor:
        table = table.detach()
        pooled = batch.user_sums(table, batch.pooling)
        lengths = pooled.norm(dim=1, keepdim=True).clamp_(min=SHORTEST_POOL)
        users, negatives = pooled / (lengths * temperature), table[batch.negatives]
        # The negatives' logits, which become their odds in place.
        odds = torch.addmm(batch.negative_offsets, users, negatives.T)
        highest = odds.amax(dim=1)
        odds.sub_(highest[:, None]).exp_()
        odds.index_put_(tuple(batch.liked_negatives), odds.new_zeros(()))
        totals = odds.sum(dim=1, dtype=torch.float32) + 1e-20
        liked = paired_products(batch.like_starts, batch.like_item, users, table)
        margins = (totals.log() + highest)[batch.like_user] - liked - batch.like_offsets
        ctx.kept = table, batch, temperature, lengths, users, negatives, odds, totals, margins
        return F.softplus(margins).mean()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        table, batch, temperature, lengths, users, negatives, odds, totals, margins = ctx.kept
        errors = margins.sigmoid() * (scale / len(margins))
        pulls = (torch.zeros_like(totals).index_add_(0, batch.like_user, errors) / totals)[:, None]
        low = odds.dtype  # bfloat16 under mixed precision
        by_user = (odds @ negatives.to(low)) * pulls - batch.user_sums(table, errors)
        along = torch.linalg.vecdot(by_user, users)[:, None] * temperature**2
        by_pool = (by_user - users * along) / (lengths * temperature)
        by_item = batch.item_sums([users, by_pool], [-errors, batch.pooling])
        by_item[: len(negatives)] += odds.T @ (users * pulls).to(low)
        return row_gradient(table, batch.items, by_item), None, None
