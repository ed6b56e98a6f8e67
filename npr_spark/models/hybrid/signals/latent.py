"""The latent signal: item vectors that the latent network has trained on the likes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.core.paired_products import paired_products
from npr_spark.models.cold_start import NewItems
from npr_spark.models.hybrid.signal import (
    Signal,
    SignalData,
    Taste,
    UserBatch,
    pooling_weights,
    standardised,
)

LEADERS, COMPARED_LIKES = 20, 32


@dataclass(frozen=True, kw_only=True)
class Latent(Taste):
    """A taste in the trained vectors."""

    fan_fit: Tensor
    """The mean cosine between an item and its fans' pooled likes. Zero until `trained`."""

    @classmethod
    def fit(cls, given: SignalData) -> dict[str, Signal]:
        signal = cls(
            reason="latent",
            start_weight=4.0,
            vectors=given.latent,
            pooling=torch.from_numpy(pooling_weights(given.like_counts)),
            fan_fit=torch.zeros(len(given.latent)),
        )
        return {"latent": signal}

    def trained(self, given: SignalData) -> Self:
        """Return the signal with a copy of its vectors, and with `fan_fit` measured on them."""
        sums = np.zeros(len(self.vectors))
        for likes in given.likes():
            users = UserBatch(np.empty((likes.shape[0], 0)), likes, self.vectors.device)
            starts, liked = (users.tensor(x).long() for x in (likes.indptr, likes.indices))
            cosines = paired_products(starts, liked, self.queries(users), self.vectors)
            np.add.at(sums, likes.indices, cosines.cpu().double().numpy())
        fan_fit = standardised(sums / np.maximum(given.like_counts, 1))
        return replace(self, vectors=self.vectors.clone(), fan_fit=fan_fit.to(self.vectors.device))

    def features(self, users: UserBatch, items: Array) -> dict[str, Tensor]:
        # An item is likelier if it resembles the best on the list, or any single like.
        listed = self._rows(users.tensor(items))
        to_leaders = (listed @ listed[:, :LEADERS].mT).relu_()
        to_leaders.diagonal(dim1=1, dim2=2).zero_()
        by_rank = 1 / (3 + torch.arange(to_leaders.shape[2], device=users.device))
        compared, stands_for = _some_likes(users.likes)
        to_likes = (self._rows(users.tensor(compared)) @ listed.mT).relu_()
        nearest_like = to_likes.amax(dim=1)
        near_likes = to_likes.square_().square_().sum(dim=1) * listed.new_tensor(stands_for)
        return {
            "score": (listed @ self.queries(users)[:, :, None]).squeeze(2),
            "fan_fit": self.fan_fit.take(users.tensor(items)),
            "to_leaders": to_leaders @ by_rank,
            "to_nearest_leaders": to_leaders.square().norm(dim=2),
            "to_nearest_like": nearest_like,
            "to_near_likes": near_likes.sqrt(),
        }

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        return replace(super().with_items(new, contexts), fan_fit=new.extend(self.fan_fit))

    def _rows(self, items: Tensor) -> Tensor:
        """Return the items' vectors, with zeros for padding."""
        return F.embedding(items.clamp(min=0), self.vectors).mul_(items.ge(0).float()[:, :, None])


def _some_likes(likes: sparse.csr_array) -> tuple[Array, Array]:
    """Return evenly spaced likes of each user, padded with -1, and how many each stands for."""
    counts = np.diff(likes.indptr)[:, None]
    stride = np.maximum(counts / COMPARED_LIKES, 1)
    offsets = (np.arange(COMPARED_LIKES) * stride).astype(np.int64)
    places = np.where(offsets < counts, likes.indptr[:-1, None] + offsets, -1)
    return np.r_[likes.sorted_indices().indices, -1][places], stride
