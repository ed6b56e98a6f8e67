"""Placing items that came after training, from their contexts alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

NEIGHBOURS, MOST_COMPARED, ROWS_PER_STEP = 20, 50_000, 512
SHARPNESS = 4


@dataclass(frozen=True)
class NewItems:
    """For each new item, the liked items with the nearest contexts, and their weights."""

    nearest: Tensor
    weights: Tensor

    @classmethod
    def among(cls, new: Sequence[Tensor], known: Sequence[Tensor], like_counts: Tensor) -> Self:
        """Find the neighbours. `new` and `known` each hold one matrix for each context."""
        liked = like_counts.argsort(descending=True, stable=True)[:MOST_COMPARED]
        liked = liked[like_counts[liked] > 0]
        compared = F.normalize(torch.cat([rows[liked] for rows in known], dim=1))
        steps = F.normalize(torch.cat(list(new), dim=1)).split(ROWS_PER_STEP)
        found = [(rows @ compared.T).topk(min(NEIGHBOURS, len(liked))) for rows in steps]
        cosines, nearest = (torch.cat(parts) for parts in zip(*found, strict=True))
        return cls(liked[nearest], F.normalize(cosines.clamp(min=1e-2) ** SHARPNESS, p=1))

    def __len__(self) -> int:
        return len(self.nearest)

    def extend(self, table: Tensor) -> Tensor:
        """Return a table of the items' rows, with each new item's: its neighbours' mean."""
        rows = table.reshape(len(table), -1)
        means = F.embedding_bag(self.nearest, rows, per_sample_weights=self.weights, mode="sum")
        return torch.cat([table, means.view(len(self), *table.shape[1:])])
