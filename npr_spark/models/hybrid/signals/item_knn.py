"""The item-kNN signal, `colikes`: for each item, the items that the same people like."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array, padded_rows, row_of_entries
from npr_spark.core.sparse_products import compiled, strongest_products, with_short_indices
from npr_spark.models.cold_start import NewItems
from npr_spark.models.hybrid.signal import (
    ItemBias,
    Signal,
    SignalData,
    UserBatch,
    as_column,
    standardised,
)

USER_EXPONENT = 0.75  # a pair of likes says less when it comes from a user who likes everything
LIKES_PER_PART = 16_000_000
ITEMS_PER_TASK = 4096
BYTES_PER_NEIGHBOUR = 8
EVIDENCE = ("score", "count", "strongest", "share", "typical_share")


@dataclass(frozen=True, kw_only=True)
class ItemKNN(Signal):
    """The root of an item's total strength as a neighbour of the user's likes.

    The root evens out a long tail that would otherwise drown the other signals.
    """

    nearest: Tensor
    """Items × neighbours, as int32 indices."""
    strengths: Tensor
    """Items × neighbours, with zero in unused places."""
    neighbour_strength: Tensor
    """The standardised log of each item's total of `strengths`."""

    @classmethod
    def fit(cls, given: SignalData) -> dict[str, Signal]:
        """Return item-kNN, and `hubness`: how strongly other items have one as a neighbour."""
        items = given.data.items
        affordable = int(given.config.colike_memory_mb * 2**20 / BYTES_PER_NEIGHBOUR / items)
        neighbours = max(1, min(given.config.neighbours, affordable, items))
        nearest, strengths = nearest_items(given.likes(), given.like_counts, neighbours)
        incoming = np.bincount(nearest.ravel(), strengths.ravel(), items)
        return {
            "hubness": ItemBias(reason="popularity", vectors=as_column(np.log(incoming + 0.1))),
            "colikes": cls(
                reason="colikes",
                start_weight=4.0,
                nearest=torch.from_numpy(nearest),
                strengths=torch.from_numpy(strengths),
                neighbour_strength=standardised(np.log(strengths.sum(axis=1) + 0.01)),
            ),
        }

    def scores(self, users: UserBatch, items: Array) -> Tensor:
        return self.features(users, items)["score"]

    def features(self, users: UserBatch, items: Array) -> dict[str, Tensor]:
        evidence = users.tensor(neighbour_evidence(users.weights, *self._on_host, items))
        found = dict(zip(EVIDENCE, evidence.unbind(2), strict=True))
        return found | {"neighbour_strength": self.neighbour_strength.take(users.tensor(items))}

    def propose(self, users: UserBatch, count: int) -> Array:
        items, totals = padded_rows(strongest_products(users.weights, self.graph, count), count)
        return np.where(totals > 0, items, -1)

    def add_scores(self, users: UserBatch, items: range, weights: Tensor, out: Tensor) -> None:
        totals = strongest_products(users.weights, self.graph, len(self.nearest))
        if len(items) < len(self.nearest):
            totals = totals[:, items.start : items.stop]
        user = row_of_entries(totals)
        values = np.sqrt(totals.data) * weights.cpu().numpy()[user]
        places = user * len(items) + totals.indices
        out.view(-1).scatter_add_(0, users.tensor(places), users.tensor(values))

    def with_items(self, new: NewItems, contexts: Mapping[str, Tensor]) -> Self:
        return replace(
            self,
            nearest=F.pad(self.nearest, (0, 0, 0, len(new))),
            strengths=F.pad(self.strengths, (0, 0, 0, len(new))),
            neighbour_strength=new.extend(self.neighbour_strength),
        )

    @cached_property
    def graph(self) -> sparse.csr_array:
        """The strengths as a matrix of items × items."""
        nearest, strengths = self._on_host
        starts = np.arange(len(nearest) + 1) * nearest.shape[1]
        return with_short_indices(strengths.ravel(), nearest.ravel(), starts, len(nearest))

    @cached_property
    def _on_host(self) -> tuple[Array, Array]:
        """The neighbours as arrays: this is sparse work, which the CPU does."""
        return self.nearest.cpu().numpy(), self.strengths.cpu().numpy()


def nearest_items(
    buckets: Iterable[sparse.csr_array],
    like_counts: Array,
    neighbours: int,
    likes_per_part: int = LIKES_PER_PART,
) -> tuple[Array, Array]:
    """Return each item's strongest neighbours, and their strengths (zero in unused places).

    The strength of i for j is Σ_u |u|^-0.75 / √(|i| |j|) over the users who like both, where |·|
    counts likes. `buckets` streams whole users. They are taken a part at a time, and a pair that
    is not among the strongest after one part starts from zero in the next.
    """
    items = len(like_counts)
    damping = np.maximum(like_counts, 1).astype(np.float32) ** -0.5
    graph = sparse.csr_array((items, items), dtype=np.float32)
    for likes in _parts(buckets, likes_per_part):
        votes = np.maximum(np.diff(likes.indptr), 1).astype(np.float32) ** -(USER_EXPONENT / 2)
        likes.data = votes[row_of_entries(likes)] * damping[likes.indices]
        graph = _with_pairs_of(likes, graph, neighbours)
    return padded_rows(graph, neighbours)


def _parts(buckets: Iterable[sparse.csr_array], size: int) -> Iterator[sparse.csr_array]:
    held, count = [], 0
    for likes in buckets:
        held.append(likes)
        count += likes.nnz
        if count >= size:
            yield sparse.vstack(held, format="csr")
            held, count = [], 0
    if held:
        yield sparse.vstack(held, format="csr")


def _with_pairs_of(likes: sparse.csr_array, graph: sparse.csr_array, most: int) -> sparse.csr_array:
    """Return the strongest of `likes.T @ likes + graph`, less the diagonal."""
    same = sparse.eye_array(graph.shape[0], dtype=np.float32, format="csr")
    left = sparse.hstack([likes.T.tocsr(), same], format="csr")
    right = sparse.vstack([likes, graph], format="csr")
    right.indices, right.indptr = right.indices.astype(np.int32), right.indptr.astype(np.int32)

    def rows_from(first: int) -> sparse.csr_array:
        rows = strongest_products(left[first : first + ITEMS_PER_TASK], right, most + 1)
        itself = rows.indices == row_of_entries(rows) + first
        rows.data[itself] = 0
        return strongest_products(same[: rows.shape[0], : rows.shape[0]], rows, most)

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        tasks = threads.map(rows_from, range(0, graph.shape[0], ITEMS_PER_TASK))
        return sparse.vstack(list(tasks), format="csr")


def neighbour_evidence(
    likes: sparse.csr_array, nearest: Array, strengths: Array, items: Array
) -> Array:
    """Return how each user's likes point to a few distinct items, as users × items × EVIDENCE.

    `score` sums the strengths. `share` counts a strength as its share of all that the liked item
    gives out. `typical_share` weighs that by how strongly the liked item points to the user's other
    likes. Each is given as its root. A like's value weighs its strengths.
    """
    found = np.zeros((*items.shape, len(EVIDENCE)), dtype=np.float32)
    starts, liked, items = (
        np.ascontiguousarray(part, np.int64) for part in (likes.indptr, likes.indices, items)
    )
    weights = likes.data.astype(np.float32, copy=False)
    # Scratch arrays are made here, since Numba takes longer to compile their making than the loop.
    place = np.zeros(len(nearest) + 1, dtype=np.int32)  # the last takes the writes for padding
    is_liked = np.zeros(len(nearest), dtype=np.uint8)
    hits = np.empty(nearest.shape[1] + 1, dtype=np.uint32)
    graph = nearest.view(np.uint32), strengths
    _gather_evidence(starts, liked, weights, items, *graph, place, is_liked, hits, found)
    return np.sqrt(found, out=found)


@compiled
def _gather_evidence(
    starts: Array,
    liked: Array,
    weights: Array,
    items: Array,
    nearest: Array,
    strengths: Array,
    place: Array,
    is_liked: Array,
    hits: Array,
    found: Array,
) -> None:
    for user in range(len(items)):
        likes = liked[starts[user] : starts[user + 1]]
        for at, item in enumerate(items[user]):
            place[item] = at + 1
        for like in likes:
            is_liked[like] = 1
        for entry, like in enumerate(likes):
            others, strength = nearest[like], strengths[like]
            given, typical, count = 1e-12, 0.0, 0
            for at in range(len(others)):
                given += strength[at]
                typical += strength[at] * is_liked[others[at]]
                hits[count] = at
                count += (place[others[at]] > 0) & (strength[at] > 0)
            for at in hits[:count]:
                evidence = found[user, place[others[at]] - 1]
                vote = strength[at] * weights[starts[user] + entry]
                evidence[0] += vote
                evidence[1] += 1
                evidence[2] = vote if vote > evidence[2] else evidence[2]
                evidence[3] += vote / given
                evidence[4] += vote / given * typical
        for item in items[user]:
            place[item] = 0
        for like in likes:
            is_liked[like] = 0
