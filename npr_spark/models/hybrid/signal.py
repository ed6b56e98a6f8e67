"""What a signal is: one term of the hybrid's score, with its features and its reason."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array, row_of_entries
from npr_spark.core.paired_products import paired_products, weighted_sums
from npr_spark.models.cold_start import NewItems
from npr_spark.models.hybrid.config import HybridConfig
from npr_spark.ranking.scorer import Users
from npr_spark.training.data import TrainingData
from npr_spark.training.like_stream import capped_buckets
from npr_spark.training.splits import Stage

OLDEST_WEIGHT = 0.1


@dataclass(frozen=True)
class SignalData:
    """What signals are fitted from. They may learn from this stage's likes only."""

    data: TrainingData
    stage: Stage
    config: HybridConfig
    like_counts: Array
    latent: Tensor
    """The latent network's item vectors, as far as they are trained."""

    def likes(self) -> Iterator[sparse.csr_array]:
        """Yield the stage's likes as matrices of some users × all items, with heavy users cut."""
        return capped_buckets(self.data, self.stage)


@dataclass(frozen=True)
class UserBatch(Users):
    """Users as a signal sees them. Their `vectors` mark their attributes."""

    device: torch.device
    half_life: float | None = None
    """A like counts about half as much once the user has liked this many more."""

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The likes, each with its weight. A user's latest has 1, and with no half-life all do."""
        likes, weights = self.likes, np.ones(self.likes.nnz, dtype=np.float32)
        if self.half_life:
            latest = np.minimum.reduceat(np.r_[likes.data, np.inf], likes.indptr[:-1])
            halvings = (likes.data - latest[row_of_entries(likes)]) / self.half_life
            weights[:] = OLDEST_WEIGHT + (1 - OLDEST_WEIGHT) * 0.5**halvings
        return sparse.csr_array((weights, likes.indices, likes.indptr), likes.shape)

    def tensor(self, array: Array) -> Tensor:
        """Return an array as a tensor on the model's device."""
        return torch.as_tensor(array, device=self.device)


@dataclass(frozen=True, kw_only=True)
class Signal(ABC):
    """One term of the blend. Its weight is learned on validation likes.

    A subclass is a frozen dataclass, whose fields are stored with the model. In the methods below,
    `items` holds a row of distinct item indices for each user. An index of -1 is padding, for
    which any finite value will do.
    """

    reason: str
    """The name under which lists are explained. Several signals may share one."""
    start_weight: float = 0.0
    """Where its weight starts. Weights are learned on the shortlists that these give, so a signal
    that finds items of its own needs a start that lifts them."""

    @classmethod
    def fit(cls, given: SignalData) -> "dict[str, Signal]":
        """Return fitted signals by name, or none if the data lacks what they need.

        It is called for the training likes and again for all, and returns the same names.
        """
        raise NotImplementedError

    @abstractmethod
    def scores(self, users: UserBatch, items: Array) -> Tensor:
        """Return its unweighted float32 scores, as users × items."""

    def features(self, users: UserBatch, items: Array) -> dict[str, Tensor]:
        """Return what the second stage sees of each pair, by name. `items` are best first."""
        return {"score": self.scores(users, items)}

    def propose(self, users: UserBatch, count: int) -> Array:
        """Return up to `count` candidates for each user, where the catalog has an index."""
        return np.empty((len(users), 0), dtype=np.int64)

    def add_scores(self, users: UserBatch, items: range, weights: Tensor, out: Tensor) -> None:
        """Add its scores for a range of the catalog, times each user's weight, to `out`."""
        out.addcmul_(self.scores(users, np.tile(items, (len(users), 1))), weights[:, None])

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        """Return the signal with items that came after training, whose contexts are given.

        By default each tensor has a row for each item, and a new item gets its neighbours' mean.
        """
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        tables = {name: new.extend(x) for name, x in values.items() if isinstance(x, Tensor)}
        return replace(self, **tables)  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class DenseSignal(Signal):
    """A user's query times an item's vector. All such signals share one product and one index."""

    vectors: Tensor
    """Items × width."""

    @abstractmethod
    def queries(self, users: UserBatch) -> Tensor:
        """Return the users' side of the product, as users × width."""

    def query_sizes(self) -> Tensor:
        """Return a typical query's size in each column, which the index spends its bits by."""
        return self.vectors.new_ones(self.vectors.shape[1])

    def scores(self, users: UserBatch, items: Array) -> Tensor:
        starts = users.tensor(np.arange(len(items) + 1) * items.shape[1])
        flat = users.tensor(items.clip(0).ravel()).long()
        return paired_products(starts, flat, self.queries(users), self.vectors).view(items.shape)


@dataclass(frozen=True, kw_only=True)
class ItemBias(DenseSignal):
    """A value for each item, the same for every user. `vectors` has one column."""

    def queries(self, users: UserBatch) -> Tensor:
        return self.vectors.new_ones(len(users), 1)

    def scores(self, users: UserBatch, items: Array) -> Tensor:
        return self.vectors.take(users.tensor(items).long())


@dataclass(frozen=True, kw_only=True)
class Taste(DenseSignal):
    """The cosine between an item's unit vector and the pooled vectors of a user's likes."""

    pooling: Tensor
    """Each item's weight in a pool."""

    def queries(self, users: UserBatch) -> Tensor:
        starts, liked = (users.tensor(x).long() for x in (users.likes.indptr, users.likes.indices))
        weights = self.pooling[liked] * users.tensor(users.weights.data)
        return F.normalize(weighted_sums(starts, liked, weights, self.vectors))

    def query_sizes(self) -> Tensor:
        return self.vectors.norm(dim=0) / len(self.vectors) ** 0.5  # spread as its items are

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        pooling = F.pad(self.pooling, (0, len(new)), value=1)
        return replace(self, vectors=new.extend(self.vectors), pooling=pooling)


def pooling_weights(like_counts: Array) -> Array:
    """Return each item's weight in a pool: a like of a rare item says more than one of a hit."""
    return np.maximum(like_counts, 1).astype(np.float32) ** -0.25


def as_column(values: Array) -> Tensor:
    """Return a value for each item as the `vectors` of an `ItemBias`."""
    return torch.tensor(values, dtype=torch.float32)[:, None]


def standardised(values: Array) -> Tensor:
    """Return a statistic of each item in standard deviations from its mean."""
    return torch.tensor((values - values.mean()) / (values.std() + 1e-6), dtype=torch.float32)
