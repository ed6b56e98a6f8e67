"""The co-like block: for each item, the items that the same people like."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from npr_spark.core.arrays import Array, row_of_entries

USER_EXPONENT = 0.75  # a pair of likes says less when it comes from a user who likes everything
PAIRS_PER_PASS = 30_000_000
LIKES_PER_STEP = 2048
NEARLY_ZERO = 1e-30  # on the CPU, torch takes the root of zero many times more slowly


def nearest_items(
    buckets: Callable[[], Iterable[sparse.csr_array]],
    like_counts: Array,
    neighbours: int,
    pairs_per_pass: int = PAIRS_PER_PASS,
) -> tuple[Array, Array]:
    """Each item's strongest neighbours, and their strengths (zero in unused places).

    The strength of i for j is Σ_u |u|^-0.75 / √(|i| |j|) over the users who like both, where |·|
    counts likes. `buckets` streams the likes, whole users at a time. Each pass over it finishes
    a range of items, and keeps only the users who like one of them, so memory stays bounded.
    """
    items = len(like_counts)
    pairs = sum((likes.T @ np.diff(likes.indptr) for likes in buckets()), np.zeros(items))
    cuts = np.flatnonzero(np.diff(np.cumsum(pairs) // pairs_per_pass)) + 1
    damping = np.maximum(like_counts, 1).astype(np.float32) ** -0.5
    nearest = np.zeros((items, neighbours), dtype=np.int32)
    strengths = np.zeros((items, neighbours), dtype=np.float32)
    for start, stop in pairwise([0, *cuts, items]):
        fans = sparse.vstack(
            [likes[np.diff(likes[:, start:stop].indptr) > 0] for likes in buckets()], format="csr"
        )
        votes = np.diff(fans.indptr).astype(np.float32) ** -USER_EXPONENT
        sources = fans[:, start:stop] * votes[:, None] * damping[start:stop]
        together = sources.T.tocsr() @ (fans * damping).tocsr()
        for item, (first, last) in enumerate(pairwise(together.indptr), start):
            others, values = together.indices[first:last], together.data[first:last]
            values[others == item] = 0
            if len(values) > neighbours:
                strongest = np.argpartition(values, -neighbours)[-neighbours:]
                others, values = others[strongest], values[strongest]
            nearest[item, : len(others)], strengths[item, : len(others)] = others, values
    return nearest, strengths


def colike_scores(
    likes: sparse.csr_array, nearest: Tensor, strengths: Tensor, items: slice
) -> Tensor:
    """The root of each item's total strength as a neighbour of each user's likes.

    The root evens out a long tail that would otherwise drown the other blocks.
    """
    start, stop, _ = items.indices(len(nearest))
    width = stop - start
    # A spare column on each side takes the neighbours that lie outside the block.
    totals = strengths.new_full((likes.shape[0], width + 2), NEARLY_ZERO)
    liked = torch.as_tensor(likes.indices, device=nearest.device)
    origins = torch.as_tensor(row_of_entries(likes) * (width + 2) + 1, device=nearest.device)
    for some, origin in zip(
        liked.split(LIKES_PER_STEP), origins.split(LIKES_PER_STEP), strict=True
    ):
        places = nearest.index_select(0, some).sub_(start).clamp_(-1, width) + origin[:, None]
        totals.view(-1).scatter_add_(0, places.view(-1), strengths.index_select(0, some).view(-1))
    return totals.sqrt_()[:, 1:-1]
