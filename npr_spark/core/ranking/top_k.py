"""The one top-k routine. It owns blocking, exclusions and ties."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import torch
from scipy import sparse

from npr_spark.core.arrays import Array, row_of_entries
from npr_spark.core.ranking.scorer import Scorer, Users

DEFAULT_MEMORY_MB = 128
BYTES_PER_SCORE = 16  # a float32 score, and room for a scorer's temporaries
BYTES_PER_SHORTLISTED = 64  # its index, its sort key and their temporaries
USERS_PER_BLOCK = 128  # fewer would leave the matrix product waiting on memory
GROUP = 32

Ranked = tuple[torch.Tensor, torch.Tensor]
"""Scores and their items, a row for each user."""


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
    k = min(k, item_count)
    budget = int(memory_mb * 2**20)
    width = int(np.clip(budget // (BYTES_PER_SCORE * USERS_PER_BLOCK), 1, item_count))
    shortlist = min(k * GROUP, width) + 2 * k
    height = max(1, budget // (width * BYTES_PER_SCORE + shortlist * BYTES_PER_SHORTLISTED))
    scores = np.empty((len(users), k), dtype=np.float32)
    items = np.empty((len(users), k), dtype=np.int64)
    for rows in _slices(len(users), height):
        batch, banned = users[rows], excluded[rows]
        leaders = (
            _block_leaders(scorer.scores(batch, block), banned[:, block], block.start, k)
            for block in _slices(item_count, width)
        )
        best = reduce(partial(_merged, k=k), leaders)
        scores[rows], items[rows] = (part.cpu().numpy() for part in best)
    user, place = np.nonzero(scores > -np.inf)
    return Lists(user, place + 1, items[user, place], scores[user, place])


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _block_leaders(
    scores: torch.Tensor, banned: sparse.csr_array, first_item: int, k: int
) -> Ranked:
    """The k best scores in each row of a block, and their items."""
    scores[row_of_entries(banned), banned.indices] = -torch.inf
    width = scores.shape[1]
    # The k best items lie in the k runs of adjacent items with the best maxima. Finding those
    # is one cheap pass, where sorting the whole row is not.
    whole, rest = scores.tensor_split([(width - 1) // GROUP * GROUP], dim=1)
    runs = whole.unflatten(1, (whole.shape[1] // GROUP, GROUP))
    maxima = torch.cat([runs.amax(dim=2), rest.amax(dim=1, keepdim=True)], dim=1)
    starts = torch.arange(0, width, GROUP, device=scores.device)
    _, starts = _best(maxima, starts.expand_as(maxima), k)
    columns = (starts[:, :, None] + torch.arange(GROUP, device=scores.device)).flatten(1)
    shortlist = scores.gather(1, columns.clamp(max=width - 1))
    return _best(shortlist.masked_fill_(columns >= width, -torch.inf), columns + first_item, k)


def _merged(first: Ranked, second: Ranked, k: int) -> Ranked:
    return _best(torch.cat([first[0], second[0]], 1), torch.cat([first[1], second[1]], 1), k)


def _best(scores: torch.Tensor, items: torch.Tensor, k: int) -> Ranked:
    """Each row's k best scores and their items, best first, ties to the lower item."""
    # One integer holds both orders: the float's bits, made monotonic, above the negated item.
    bits = (scores + 0.0).view(torch.int32)  # adding zero turns -0.0 into 0.0
    keys = ((bits ^ ((bits >> 31) & 0x7FFFFFFF)).long() << 32) - items
    places = keys.topk(min(k, keys.shape[1])).indices
    return scores.gather(1, places), items.gather(1, places)
