"""The default recipe's scorer: the blend shortlists, and a small network orders the shortlist."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array, padded_rows, row_of_entries
from npr_spark.models.blend import Blend, log_likes
from npr_spark.models.new_items import as_their_neighbours
from npr_spark.models.paired_products import paired_products
from npr_spark.ranking.index import ItemIndex
from npr_spark.ranking.scorer import Users

LEADERS, COMPARED_LIKES = 20, 32
PROPOSALS_PER_LISTED = 2  # from the index; co-likes propose one more


@dataclass(frozen=True)
class Reranked(Blend):
    """score = blend + linear(x) + network(x), where x is what `features` knows of the pair."""

    kind = "reranked"
    shortlist = 100
    remainder = "second stage"

    traits: Tensor
    """A row for each item: see `item_traits`."""
    first_layer: Tensor
    """A column for each hidden unit, and a last one for the linear term."""
    first_bias: Tensor
    last_layer: Tensor
    index: Tensor
    """A serialised ItemIndex. Empty where every item is scored."""

    @classmethod
    def around(cls, blend: Blend, traits: Tensor, layers: Iterable[Tensor]) -> Self:
        first_layer, first_bias, last_layer = layers
        return cls(
            **blend.tensors(),
            traits=traits,
            first_layer=first_layer,
            first_bias=first_bias,
            last_layer=last_layer,
            index=torch.empty(0, dtype=torch.uint8),
        )

    def indexed(self) -> Self:
        # A taste block's queries are spread as its items are. A bias block's are all one.
        sizes = self.vectors.norm(dim=0) / len(self.vectors) ** 0.5
        sizes[int(self.taste_widths.sum()) :] = 1
        weights = self.weights[0, :-1].repeat_interleave(self.block_widths())
        index = ItemIndex.serialised(self.vectors.cpu().numpy(), (sizes * weights).cpu().numpy())
        return replace(self, index=torch.from_numpy(index))

    def with_items(self, contexts: list[Tensor], like_counts: Tensor) -> Self:
        wider = super().with_items(contexts, like_counts)
        known, new = wider.vectors[:, self._context_columns()].tensor_split([len(self.vectors)])
        traits = as_their_neighbours(new, known, self.traits, like_counts)
        return replace(wider, traits=torch.cat([self.traits, traits]))

    def propose(self, users: Users, count: int) -> tuple[Array, Array] | None:
        if not len(self.index):
            return None
        weights = self.user_weights(users.likes)
        queries = self.queries(users, weights)
        near = self._opened_index.search(queries.cpu().numpy(), PROPOSALS_PER_LISTED * count)
        coliked, strength = padded_rows(self.colike_totals(users.likes, count), count)
        later = self.vectors[(first := len(self._opened_index)) :]  # than the index
        new = (queries @ later.T).topk(min(count, len(later))).indices.cpu().numpy() + first
        items = np.sort(np.hstack([near, np.where(strength > 0, coliked, -1), new]))
        items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
        starts = self.sent(np.arange(0, items.size + 1, items.shape[1]))
        dense = paired_products(starts, self.sent(items.clip(0).ravel()), queries, self.vectors)
        colikes = self.colike_evidence(users.likes, items)[:, :, 0] * weights[:, -1:]
        return items, (dense.view(items.shape) + colikes).cpu().numpy()

    def rescore(self, users: Users, items: Array, scores: Array) -> Array:
        features = pair_features(self, self.traits, users, items, scores)
        layers = self.first_layer, self.first_bias, self.last_layer
        return scores + correction(features, *layers).cpu().numpy()

    @cached_property
    def _opened_index(self) -> ItemIndex:
        return ItemIndex.opened(self.index.cpu().numpy())


def correction(features: Tensor, first: Tensor, bias: Tensor, last: Tensor) -> Tensor:
    units = features @ first + bias
    return units[..., :-1].relu() @ last + units[..., -1]


def pair_features(
    blend: Blend, traits: Tensor, users: Users, items: Array, scores: Array
) -> Tensor:
    """What is known of each user and each item on their shortlist, which is best first."""
    blocks, evidence = blend.block_scores(users, items)
    listed = _latent_rows(blend, items)
    # An item is likelier if it resembles the best on the list, or any single like.
    to_leaders = (listed @ listed[:, :LEADERS].mT).relu_()
    to_leaders.diagonal(dim1=1, dim2=2).zero_()
    by_rank = 1 / (3 + torch.arange(to_leaders.shape[2], device=traits.device))
    compared, stands_for = _some_likes(users.likes)
    to_likes = (_latent_rows(blend, compared) @ listed.mT).relu_()
    others = [
        to_leaders @ by_rank,
        to_leaders.square().norm(dim=2),
        to_likes.amax(dim=1),
        (to_likes.square_().square_().sum(dim=1) * blocks.new_tensor(stands_for)).sqrt(),
        blocks.new_tensor(scores),
        blend.activity(users.likes)[:, None].expand(items.shape),
    ]
    return torch.cat([blocks, evidence, traits[items], torch.stack(others, dim=2)], dim=2)


def _latent_rows(blend: Blend, items: Array) -> Tensor:
    """Zeros for an item of -1."""
    chosen = blend.sent(items)
    return F.embedding(chosen.clamp(min=0), blend.latent()).mul_(chosen.ge(0).float()[:, :, None])


def _some_likes(likes: sparse.csr_array) -> tuple[Array, Array]:
    """Evenly spaced likes of each user, filled up with -1, and how many likes each stands for."""
    counts = np.diff(likes.indptr)[:, None]
    stride = np.maximum(counts / COMPARED_LIKES, 1)
    offsets = (np.arange(COMPARED_LIKES) * stride).astype(np.int64)
    places = np.where(offsets < counts, likes.indptr[:-1, None] + offsets, -1)
    return np.r_[likes.sorted_indices().indices, -1][places], stride


def item_traits(blend: Blend, buckets: Iterable[sparse.csr_array], like_counts: Array) -> Tensor:
    """What an item's fans are like, and how strong its neighbours are, in standard deviations.

    The columns are the fans' mean activity, the mean popularity of what they like, the mean
    cosine between the item and their pooled likes, and the log of its neighbours' total strength.
    """
    counts, latent = np.maximum(like_counts, 1), blend.latent().contiguous()
    popularity = np.log(counts)
    sums = np.zeros((len(counts), 3), dtype=np.float32)
    for likes in buckets:
        user = row_of_entries(likes)
        mainstream = likes @ popularity / np.maximum(np.diff(likes.indptr), 1)
        tastes = F.normalize(blend.pooled(likes, latent))
        starts, liked = (blend.sent(x).long() for x in (likes.indptr, likes.indices))
        fit = paired_products(starts, liked, tastes, latent).cpu().numpy()
        for column, values in enumerate([log_likes(likes)[user], mainstream[user], fit]):
            np.add.at(sums[:, column], likes.indices, values.astype(np.float32))
    strength = np.log(blend.strengths.sum(dim=1).cpu().numpy() + 0.01)
    traits = latent.new_tensor(np.column_stack([sums / counts[:, None], strength]))
    return (traits - traits.mean(dim=0)) / (traits.std(dim=0, correction=0) + 1e-6)
