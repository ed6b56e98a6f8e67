"""The default recipe's scorer: a weighted sum of blocks, each a matrix product or co-likes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.core.models.colikes import colike_scores
from npr_spark.core.models.pooled import pooling_weights
from npr_spark.core.ranking.scorer import Scorer, Users

# Where the weights start, and where they stay when there are no likes to learn them from.
START = {"latent": 4.0, "popularity": 0.2, "colikes": 4.0}
CONTEXT_START = 2.0
ACTIVITY_RANGE = 2.5  # standard deviations; past that, a weight's trend is not extrapolated


@dataclass(frozen=True)
class Blend(Scorer):
    """score(u, i) = Σ_b w_b(u) · block_b(u, i), from the user's likes alone.

    A taste block (the latent vectors, or a context) is the cosine between an item and the user's
    pooled likes. A bias block is the same for every user: popularity, hubness (how strongly
    other items point to this one as a neighbour), or having a context. The last block is co-likes.
    Each weight is linear in the log of the user's number of likes.
    """

    kind = "blend"

    vectors: Tensor
    """A row for each item: the taste blocks side by side, then a column for each bias block."""
    taste_widths: Tensor
    pooling: Tensor
    nearest: Tensor
    strengths: Tensor
    weights: Tensor
    """Two rows: each block's weight for a user of mean activity, and its slope."""
    activity_scale: Tensor
    """The mean and the standard deviation of log(likes)."""

    @classmethod
    def assemble(
        cls,
        latent: Tensor,
        contexts: Mapping[str, Array],
        like_counts: Array,
        neighbours: tuple[Array, Array],
    ) -> Self:
        """A blend with the starting weights. `block_names` gives the blocks' order."""
        nearest, strengths = neighbours
        incoming = np.bincount(nearest.ravel(), strengths.ravel(), len(nearest))
        biases = [
            np.log1p(like_counts),
            np.log(incoming + 0.1),
            *(x.any(1) for x in contexts.values()),
        ]
        widths = [latent.shape[1], *(rows.shape[1] for rows in contexts.values())]
        # Filled in place: with contexts, this is the largest thing that training holds.
        vectors = torch.empty(len(latent), sum(widths) + len(biases))
        first, *others, last = vectors.split([*widths, len(biases)], dim=1)
        first.copy_(latent)
        for taste, rows in zip(others, contexts.values(), strict=True):
            _level(taste.copy_(torch.from_numpy(rows)))
        last.copy_(torch.from_numpy(np.transpose(biases)))
        start = [
            START.get(name, CONTEXT_START * (name in contexts)) for name in block_names(contexts)
        ]
        return cls(
            vectors=vectors,
            taste_widths=torch.tensor(widths),
            pooling=torch.from_numpy(pooling_weights(like_counts)),
            nearest=torch.from_numpy(nearest),
            strengths=torch.from_numpy(strengths),
            weights=torch.tensor([start, [0.0] * len(start)]),
            activity_scale=torch.tensor([0.0, 1.0]),
        ).to(latent.device)

    def without_latent(self) -> Self:
        weights = self.weights.clone()
        weights[:, 0] = 0
        return replace(self, weights=weights)

    def scores(self, users: Users, items: slice) -> Tensor:
        weights = self.weights[0] + self.activity(users.likes)[:, None] * self.weights[1]
        profiles = self.profiles(users.likes)
        query = torch.cat([part * weights[:, [b]] for b, part in enumerate(profiles)], dim=1)
        colikes = colike_scores(users.likes, self.nearest, self.strengths, items)
        return colikes.mul_(weights[:, -1:]).addmm_(query, self.vectors[items].T)

    def block_scores(self, likes: sparse.csr_array, items: Tensor) -> Tensor:
        """Each block's unweighted score for a few items a user: users × items × blocks."""
        profiles = self.profiles(likes)
        parts = F.embedding(items, self.vectors).split([p.shape[1] for p in profiles], dim=2)
        scores = [part @ p[:, :, None] for part, p in zip(parts, profiles, strict=True)]
        colikes = colike_scores(likes, self.nearest, self.strengths, slice(None))
        return torch.cat([*scores, colikes.gather(1, items)[:, :, None]], dim=2)

    def profiles(self, likes: sparse.csr_array) -> list[Tensor]:
        """The user's side of each taste block and each bias block."""
        liked = torch.as_tensor(likes.indices, dtype=torch.long, device=self.vectors.device)
        starts = liked.new_tensor(likes.indptr[:-1])
        pooled = F.embedding_bag(
            liked, self.vectors, starts, mode="sum", per_sample_weights=self.pooling[liked]
        )
        widths = self.taste_widths.tolist()
        *tastes, biases = pooled.split([*widths, pooled.shape[1] - sum(widths)], dim=1)
        return [*(F.normalize(taste) for taste in tastes), *torch.ones_like(biases).split(1, dim=1)]

    def activity(self, likes: sparse.csr_array) -> Tensor:
        mean, spread = self.activity_scale
        standard = (self.weights.new_tensor(log_likes(likes)) - mean) / spread
        return standard.clamp(-ACTIVITY_RANGE, ACTIVITY_RANGE)


def block_names(contexts: Mapping[str, Array]) -> list[str]:
    return [
        "latent",
        *contexts,
        "popularity",
        "hubness",
        *(f"has_{name}" for name in contexts),
        "colikes",
    ]


def log_likes(likes: sparse.csr_array) -> Array:
    return np.log1p(np.diff(likes.indptr))


def _level(rows: Tensor) -> None:
    """To unit rows, with the leading axes turned down: they hold what most items have in common."""
    energy = rows.norm(dim=0)
    rows.div_(energy.clamp(min=1e-3 * float(energy.max()) + 1e-12).sqrt())
    F.normalize(rows, out=rows)
