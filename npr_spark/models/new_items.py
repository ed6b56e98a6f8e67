"""Placing items that came after training, from their contexts alone."""

import torch
from torch import Tensor
from torch.nn import functional as F

NEIGHBOURS, MOST_COMPARED, ROWS_PER_STEP = 20, 50_000, 512
SHARPNESS = 4


def as_their_neighbours(new: Tensor, known: Tensor, learned: Tensor, like_counts: Tensor) -> Tensor:
    """For each new item's contexts, the mean `learned` row of the liked items with the nearest."""
    liked = like_counts.argsort(descending=True, stable=True)[:MOST_COMPARED]
    liked = liked[like_counts[liked] > 0]
    known, learned, means = F.normalize(known[liked]), learned[liked], []
    for rows in F.normalize(new).split(ROWS_PER_STEP):
        cosines, nearest = (rows @ known.T).topk(min(NEIGHBOURS, len(known)))
        weights = F.normalize(cosines.clamp(min=1e-2) ** SHARPNESS, p=1)
        means.append(F.embedding_bag(nearest, learned, per_sample_weights=weights, mode="sum"))
    return torch.cat(means)
