"""Starting the default recipe from an earlier model's held-out checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.models.blend import Blend
from npr_spark.models.reranked import Reranked

EPOCHS, FINAL_EPOCHS = 1, 2
MOST_GROWTH = 0.07  # in likes: past it, block weights that were kept cost about 2% of NDCG


@dataclass(frozen=True)
class WarmStart:
    scorer: Reranked
    rows: Array
    """Each of today's items' row in the scorer, or -1."""
    learned: Mapping[str, float]
    """What that recipe said that it had learned."""

    @classmethod
    def by_id(
        cls, scorer: Reranked, then: pa.Array, now: pa.Array, learned: Mapping[str, float]
    ) -> Self:
        return cls(scorer, np.asarray(pc.index_in(now, then).fill_null(-1), np.int64), learned)

    def latent(self, today: Blend) -> Tensor:
        """A new item starts among its co-likes, or else where it is."""
        known = today.sent(self.rows >= 0)[:, None]
        rows = self.scorer.latent()[self.rows.clip(0)].to(today.device) * known
        pulls = F.embedding_bag(today.nearest, rows, per_sample_weights=today.strengths, mode="sum")
        return F.normalize(torch.where(known, rows, pulls + 1e-6 * today.latent()))

    def still_fits(self, likes: int) -> bool:
        """Whether its block weights and second stage were fitted to about this many likes."""
        return abs(likes / self.learned["validated_at_likes"] - 1) <= MOST_GROWTH

    def layers(self, device: torch.device) -> list[Tensor]:
        layers = self.scorer.first_layer, self.scorer.first_bias, self.scorer.last_layer
        return [layer.to(device) for layer in layers]
