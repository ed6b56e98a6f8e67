"""Co-likes: for each item, the items that the same people like."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy import sparse

from npr_spark.core.arrays import Array, padded_rows, row_of_entries
from npr_spark.core.kernels import compiled
from npr_spark.core.sparse_products import strongest_products

USER_EXPONENT = 0.75  # a pair of likes says less when it comes from a user who likes everything
LIKES_PER_PART = 16_000_000
ITEMS_PER_TASK = 4096
EVIDENCE = ("total", "count", "strongest", "share", "typical_share")


def nearest_items(
    buckets: Iterable[sparse.csr_array],
    like_counts: Array,
    neighbours: int,
    likes_per_part: int = LIKES_PER_PART,
) -> tuple[Array, Array]:
    """Each item's strongest neighbours, and their strengths (zero in unused places).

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
        if (count := count + likes.nnz) >= size:
            yield sparse.vstack(held, format="csr")
            held, count = [], 0
    if held:
        yield sparse.vstack(held, format="csr")


def _with_pairs_of(likes: sparse.csr_array, graph: sparse.csr_array, most: int) -> sparse.csr_array:
    """The strongest of `likes.T @ likes + graph`, less the diagonal."""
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


def colike_evidence(
    likes: sparse.csr_array, nearest: Array, strengths: Array, items: Array
) -> Array:
    """How each user's likes point to a few distinct items: users × items × EVIDENCE.

    `total` is the co-like block: the root of the summed strengths. The root evens out a long tail
    that would otherwise drown the other blocks. `share` counts a strength as its share of all that
    the liked item gives out. `typical_share` weighs that by how strongly the liked item points to
    the user's other likes. A like's value weighs its strengths. An item of -1 is no item.
    """
    found = np.zeros((*items.shape, len(EVIDENCE)), dtype=np.float32)
    starts, liked, items = (
        np.ascontiguousarray(part, np.int64) for part in (likes.indptr, likes.indices, items)
    )
    weights = likes.data.astype(np.float32, copy=False)
    _gather_evidence(starts, liked, weights, items, nearest.view(np.uint32), strengths, found)
    return np.sqrt(found, out=found)


@compiled
def _gather_evidence(
    starts: Array,
    liked: Array,
    weights: Array,
    items: Array,
    nearest: Array,
    strengths: Array,
    found: Array,
) -> None:
    # The spare last place takes the writes for an item of -1.
    place = np.zeros(len(nearest) + 1, dtype=np.int32)
    is_liked = np.zeros(len(nearest), dtype=np.uint8)
    hits = np.empty(nearest.shape[1] + 1, dtype=np.uint32)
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
                evidence[2] = max(evidence[2], vote)
                evidence[3] += vote / given
                evidence[4] += vote / given * typical
        for item in items[user]:
            place[item] = 0
        for like in likes:
            is_liked[like] = 0
