"""The one top-k routine. It owns blocking, exclusions and ties."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from npr_spark.core.arrays import Array, row_of_entries
from npr_spark.core.ranking.scorer import Scorer, Users

DEFAULT_MEMORY_MB = 128
BYTES_PER_SCORE = 16  # a float32 score, and room for a scorer's temporaries
USERS_PER_BLOCK = 128  # fewer would leave the matrix product waiting on memory
GROUP = 32


@dataclass(frozen=True)
class Lists:
    """One entry per listed item, ordered by user, then by rank (from 1)."""

    user: Array
    rank: Array
    item: Array
    score: Array


@torch.no_grad()
def top_k(
    scorer: Scorer,
    users: Users,
    excluded: sparse.csr_array,
    k: int,
    memory_mb: float = DEFAULT_MEMORY_MB,
) -> Lists:
    """Each user's min(k, eligible) best items. Equal scores go to the lower item index."""
    item_count = excluded.shape[1]
    cells = max(1, int(memory_mb * 2**20 / BYTES_PER_SCORE))
    width = min(item_count, max(1, cells // USERS_PER_BLOCK))
    k = min(k, item_count)
    scores = np.empty((len(users), k), dtype=np.float32)
    items = np.empty((len(users), k), dtype=np.int64)
    for rows in _slices(len(users), cells // width):
        batch, banned = users[rows], excluded[rows]
        leaders = [
            _block_leaders(scorer.scores(batch, block), banned[:, block], block.start, k)
            for block in _slices(item_count, width)
        ]
        values, indices = (torch.cat(parts, dim=1) for parts in zip(*leaders, strict=True))
        scores[rows], items[rows] = (part.cpu().numpy() for part in _best(values, indices, k))
    user, place = np.nonzero(scores > -np.inf)
    return Lists(user, place + 1, items[user, place], scores[user, place])


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _block_leaders(
    scores: torch.Tensor, banned: sparse.csr_array, first_item: int, k: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The k best scores in each row of a block, and their items."""
    scores[row_of_entries(banned), banned.indices] = -torch.inf
    width = scores.shape[1]
    # The k best items lie in the k runs of adjacent items with the best maxima. Finding those
    # is one cheap pass, where sorting the whole row is not.
    maxima = torch.max_pool1d(scores, GROUP, ceil_mode=True)
    starts = torch.arange(0, width, GROUP, device=scores.device)
    _, starts = _best(maxima, starts.expand_as(maxima), k)
    columns = (starts[:, :, None] + torch.arange(GROUP, device=scores.device)).flatten(1)
    shortlist = scores.gather(1, columns.clamp(max=width - 1))
    return _best(shortlist.masked_fill_(columns >= width, -torch.inf), columns + first_item, k)


def _best(scores: torch.Tensor, items: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's k best scores and their items, best first, ties to the lower item."""
    # One integer holds both orders: the float's bits, made monotonic, above the negated item.
    bits = (scores + 0.0).view(torch.int32)  # adding zero turns -0.0 into 0.0
    keys = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)).long() << 32) - items
    places = keys.topk(min(k, keys.shape[1])).indices
    return scores.gather(1, places), items.gather(1, places)
