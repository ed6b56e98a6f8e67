"""The one top-k routine. It owns blocking, exclusions, ties and re-ranking."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from npr_spark.core.arrays import Array, entries_at, row_of_entries
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.scorer import Scorer, Users

DEFAULT_MEMORY_MB = 128
BYTES_PER_LISTED = 1024  # its place in the selection, and a second stage's features
USERS_PER_BLOCK = 128  # fewer would leave the matrix product waiting on memory
FOLD, GROUPS_PER_LISTED = 16, 4


@torch.no_grad()
def top_k(
    scorer: Scorer,
    users: Users,
    excluded: sparse.csr_array,
    k: int,
    memory_mb: float = DEFAULT_MEMORY_MB,
    eligible: Array | None = None,
) -> Lists:
    """Return each user's min(k, eligible) best items. Equal scores go to the lower item index.

    `eligible` marks the items that anyone may be shown.
    """
    item_count = excluded.shape[1]
    length = min(max(k, scorer.shortlist), item_count)
    budget = int(memory_mb * 2**20)
    width = int(np.clip(budget // (scorer.bytes_per_score * USERS_PER_BLOCK), 1, item_count))
    height = max(1, budget // (width * scorer.bytes_per_score + length * BYTES_PER_LISTED))
    # One block's memory serves all: clearing new pages would cost as much as the products.
    block = torch.empty(min(height, len(users)), width, device=scorer.device)
    parts = []
    for rows in _slices(len(users), height):
        batch, left_out = users[rows], excluded[rows]
        lists = _proposed(scorer, batch, left_out, length, eligible)
        # Without an index that is every user. With one, it is those whose proposals ran out.
        short = np.flatnonzero(lists.lengths(len(batch)) < length)
        if len(short):
            exact = _exact(scorer, batch[short], left_out[short], length, block, eligible)
            lists = Lists.joined([lists.where(~np.isin(lists.user, short)), exact.of(short)])
        if scorer.shortlist:
            items, scores = lists.padded(len(batch), length)
            lists = Lists.from_padded(items, scorer.rescore(batch, items, scores), k)
        parts.append(lists.of(np.arange(rows.start, rows.stop)))
    return Lists.joined(parts)


def _slices(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _proposed(
    scorer: Scorer, users: Users, excluded: sparse.csr_array, k: int, eligible: Array | None
) -> Lists:
    if not (proposals := scorer.propose(users, k)):
        return Lists.joined([])
    items, scores = proposals
    barred = entries_at(excluded, items) > 0
    if eligible is not None:
        barred |= ~eligible[items]
    return Lists.from_padded(np.where(barred, -1, items), scores, k)


def _exact(
    scorer: Scorer,
    users: Users,
    excluded: sparse.csr_array,
    k: int,
    block: Tensor,
    eligible: Array | None,
) -> Lists:
    best = Lists.joined([])
    for items in _slices(excluded.shape[1], block.shape[1]):
        here = excluded[:, items]
        scores = block.view(-1)[: math.prod(here.shape)].view(here.shape)
        scorer.scores(users, items, scores)
        scores[row_of_entries(here), here.indices] = -torch.inf
        if eligible is not None:
            scores.add_(scores.new_tensor(np.where(eligible[items], 0, -np.inf)))
        user, column, _ = _leaders(scores, k)
        found = (part.cpu().numpy() for part in (user, column + items.start, scores[user, column]))
        earlier = best.user, best.item, best.score
        owner, item, score = map(np.concatenate, zip(earlier, found, strict=True))
        best = Lists.from_entries(owner, item, score, k)
    return best


def _leaders(scores: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the places of each row's k best scores, of any that tie with them, and of a few more.

    Also a floor for each row, which all of those reach. The k-th best of the groups' maxima is
    such a floor, so one cheap pass finds it, and only the groups that reach it are looked into.
    """
    height, width = scores.shape
    groups = max(-(-width // FOLD), GROUPS_PER_LISTED * k)
    if 2 * groups > width:
        floor = scores.topk(min(k, width), sorted=False).values.amin(dim=1, keepdim=True)
        floor.clamp_(min=torch.finfo(floor.dtype).min)  # above the excluded
        row, column = (scores >= floor).nonzero(as_tuple=True)
        return row, column, floor
    # A group is every so-many-th column: maxima across rows of memory are the fastest kind.
    whole, rest = scores.tensor_split([width // groups * groups], dim=1)
    maxima = whole.view(height, -1, groups).amax(dim=1)
    maxima[:, : rest.shape[1]].clamp_(min=rest)
    row, group, floor = _leaders(maxima, k)
    columns = group[:, None] + torch.arange(0, width, groups, device=scores.device)
    values = scores.take(columns.clamp(max=width - 1) + width * row[:, None])
    entry, member = ((values >= floor[row]) & (columns < width)).nonzero(as_tuple=True)
    return row[entry], columns[entry, member], floor
