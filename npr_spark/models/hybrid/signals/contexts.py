"""The context signals: how well an item's place, words or pixels match those of a user's likes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from npr_spark.models.cold_start import NewItems
from npr_spark.models.hybrid.signal import (
    ItemBias,
    Signal,
    SignalData,
    Taste,
    as_column,
    pooling_weights,
)


@dataclass(frozen=True, kw_only=True)
class Context(Taste):
    """A taste for one item context, whose name is its `reason`."""

    scales: Tensor
    """The whitening: what each column of the context was multiplied by."""

    @classmethod
    def fit(cls, given: SignalData) -> dict[str, Signal]:
        signals: dict[str, Signal] = {}
        pooling = torch.from_numpy(pooling_weights(given.like_counts))
        for name, matrix in given.data.contexts.items():
            rows = torch.from_numpy(matrix)
            scales = _whitening(rows)
            vectors = rows * scales
            F.normalize(vectors, out=vectors)  # in place: it is the largest thing held
            signals[name] = cls(
                reason=name, start_weight=2.0, vectors=vectors, pooling=pooling, scales=scales
            )
            signals[f"has_{name}"] = HasContext(reason=name, vectors=as_column(matrix.any(axis=1)))
        return signals

    def whitened(self, rows: Tensor) -> Tensor:
        """Return rows of the context as rows of `vectors`."""
        return F.normalize(rows * self.scales)

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        vectors = torch.cat([self.vectors, self.whitened(contexts[self.reason])])
        return replace(self, vectors=vectors, pooling=F.pad(self.pooling, (0, len(new)), value=1))


@dataclass(frozen=True, kw_only=True)
class HasContext(ItemBias):
    """One for an item that has the context, and zero for one that lacks it."""

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        present = contexts[self.reason].any(dim=1, keepdim=True).float()
        return replace(self, vectors=torch.cat([self.vectors, present]))


def _whitening(rows: Tensor) -> Tensor:
    """Return scales that turn the leading axes down: they hold what most items have in common."""
    energy = rows.norm(dim=0)
    return energy.clamp(min=1e-3 * float(energy.max()) + 1e-12).rsqrt()
