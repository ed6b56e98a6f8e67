"""The default recipe's first stage: a weighted sum of blocks, each a matrix product or co-likes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array, row_of_entries
from npr_spark.core.sparse_products import strongest_products, with_short_indices
from npr_spark.models.colikes import colike_evidence
from npr_spark.models.new_items import as_their_neighbours
from npr_spark.models.paired_products import weighted_sums
from npr_spark.models.pooled import pooling_weights
from npr_spark.models.recency import weighed_by_recency
from npr_spark.ranking.scorer import Scorer, Users

# Where the weights start, and where they stay when there are no likes to learn them from.
START = {"latent": 4.0, "popularity": 0.2, "attributes": 0.3, "colikes": 4.0}
CONTEXT_START = 2.0
ACTIVITY_RANGE = 2.5  # standard deviations; past that, a weight's trend is not extrapolated
VALUES_PER_STEP = 2**20  # gathered item vectors stay in the cache


@dataclass(frozen=True)
class Blend(Scorer):
    """score(u, i) = Σ_b w_b(u) · block_b(u, i), from the user's likes and attributes alone.

    A taste block (the latent vectors, or a context) is the cosine between an item and the user's
    pooled likes. A bias block is the same for every user: popularity, hubness (how strongly
    other items point to this one as a neighbour), or having a context. Then come the lifts of the
    user's attributes, which are their `vectors`, and last the co-likes.
    Each weight is linear in the log of the user's number of likes.
    """

    kind = "blend"
    bytes_per_score = 8
    pools_likes = True

    vectors: Tensor
    """A row for each item: the taste blocks, a column for each bias block, and the lifts."""
    taste_widths: Tensor
    pooling: Tensor
    nearest: Tensor
    strengths: Tensor
    weights: Tensor
    """Two rows: each block's weight for a user of mean activity, and its slope."""
    activity_scale: Tensor
    """The mean and the standard deviation of log(likes)."""
    attribute_count: Tensor
    half_life: Tensor
    """A like counts about half as much once the user has liked this many more."""
    context_scales: Tensor
    """What each column of the contexts was multiplied by."""

    @classmethod
    def assemble(
        cls,
        latent: Tensor,
        contexts: Mapping[str, Array],
        like_counts: Array,
        neighbours: tuple[Array, Array],
        lifts: Array | None = None,
    ) -> Self:
        """A blend with the starting weights. `block_names` gives the blocks' order."""
        nearest, strengths = neighbours
        incoming = np.bincount(nearest.ravel(), strengths.ravel(), len(nearest))
        biases = [
            np.log1p(like_counts),
            np.log(incoming + 0.1),
            *(x.any(1) for x in contexts.values()),
        ]
        widths = [latent.shape[1], *(rows.shape[1] for rows in contexts.values())]
        # Filled in place: with contexts, this is the largest thing that training holds.
        attribute_count = 0 if lifts is None else lifts.shape[1]
        vectors = torch.empty(len(latent), sum(widths) + len(biases) + attribute_count)
        first, *others, last = vectors.split([*widths, len(biases) + attribute_count], dim=1)
        first.copy_(latent)
        scales = [_levelling(torch.from_numpy(rows)) for rows in contexts.values()]
        for taste, rows, scale in zip(others, contexts.values(), scales, strict=True):
            F.normalize(taste.copy_(torch.from_numpy(rows)).mul_(scale), out=taste)
        last.copy_(torch.from_numpy(np.column_stack(biases if lifts is None else [*biases, lifts])))
        names = block_names(contexts, bool(attribute_count))
        start = [START.get(name, CONTEXT_START * (name in contexts)) for name in names]
        return cls(
            vectors=vectors,
            taste_widths=torch.tensor(widths),
            pooling=torch.from_numpy(pooling_weights(like_counts)),
            nearest=torch.from_numpy(nearest),
            strengths=torch.from_numpy(strengths),
            weights=torch.tensor([start, [0.0] * len(start)]),
            activity_scale=torch.tensor([0.0, 1.0]),
            attribute_count=torch.tensor(attribute_count),
            half_life=torch.tensor(torch.inf),
            context_scales=torch.cat([torch.empty(0), *scales]),
        ).to(latent.device)

    def without_latent(self) -> Self:
        weights = self.weights.clone()
        weights[:, 0] = 0
        return replace(self, weights=weights)

    def latent(self) -> Tensor:
        return self.vectors[:, : int(self.taste_widths[0])]

    def block_widths(self) -> Tensor:
        """The columns of `vectors` that each block takes."""
        tastes, attributes = self.taste_widths.tolist(), int(self.attribute_count)
        biases = [1] * (self.vectors.shape[1] - sum(tastes) - attributes)
        return self.taste_widths.new_tensor([*tastes, *biases, *filter(None, [attributes])])

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        weights = self.user_weights(users.likes)
        torch.mm(self.queries(users, weights), self.vectors[items].T, out=out)
        totals = self.colike_totals(users.likes, len(self.vectors))
        totals = totals if out.shape[1] == totals.shape[1] else totals[:, items]
        user = row_of_entries(totals)
        colikes = np.sqrt(totals.data) * weights[:, -1].cpu().numpy()[user]
        places, colikes = map(self.sent, (user * out.shape[1] + totals.indices, colikes))
        out.view(-1).scatter_add_(0, places, colikes)

    def parts(self, users: Users, items: Array, contexts: Mapping[str, int]) -> dict[str, Tensor]:
        blocks = self.block_scores(users, items)[0] * self.user_weights(users.likes)[:, None]
        parts: dict[str, Tensor] = {}
        names = block_names(contexts, bool(self.attribute_count))
        for block, part in zip(names, blocks.unbind(2), strict=True):
            name = "popularity" if block == "hubness" else block.removeprefix("has_")
            parts[name] = parts.get(name, 0) + part
        return parts

    def item_vectors(self, items: Array) -> Tensor:
        blocks = self.weights[0, : len(self.taste_widths)].clamp(min=1e-6).sqrt()
        scales = blocks.repeat_interleave(self.taste_widths)
        return self.vectors[items, : len(scales)] * scales

    def with_items(self, contexts: list[Tensor], like_counts: Tensor) -> Self:
        """A new item has no co-likes, and otherwise what its neighbours in context have."""
        count, columns = len(contexts[0]), self._context_columns()
        scales = self.context_scales.split([rows.shape[1] for rows in contexts])
        levelled = torch.cat([F.normalize(x * s) for x, s in zip(contexts, scales, strict=True)], 1)
        rows = as_their_neighbours(levelled, self.vectors[:, columns], self.vectors, like_counts)
        rows[:, columns] = levelled
        flags = columns.stop + 2  # after popularity and hubness
        rows[:, flags : flags + len(contexts)] = torch.stack([x.any(1) for x in contexts], dim=1)
        return replace(
            self,
            vectors=torch.cat([self.vectors, rows]),
            pooling=F.pad(self.pooling, (0, count), value=1),
            nearest=F.pad(self.nearest, (0, 0, 0, count)),
            strengths=F.pad(self.strengths, (0, 0, 0, count)),
        )

    def _context_columns(self) -> slice:
        return slice(int(self.taste_widths[0]), int(self.taste_widths.sum()))

    def block_scores(self, users: Users, items: Array) -> tuple[Tensor, Tensor]:
        """For a few distinct items a user: each block's unweighted score, and the rest of the
        co-like evidence. Both are users × items × values."""
        widths = self.block_widths()
        block_of_column = torch.eye(len(widths), device=widths.device).repeat_interleave(widths, 0)
        step = max(1, VALUES_PER_STEP // (items.shape[1] * self.vectors.shape[1]))
        steps = zip(self.sent(items).split(step), self.profiles(users).split(step), strict=True)
        dense = [
            F.embedding(some.clamp(min=0), self.vectors).mul_(profile[:, None]) @ block_of_column
            for some, profile in steps
        ]
        evidence = self.colike_evidence(users.likes, items)
        return torch.cat([torch.cat(dense), evidence[:, :, :1]], dim=2), evidence[:, :, 1:]

    def colike_evidence(self, likes: sparse.csr_array, items: Array) -> Tensor:
        return self.sent(colike_evidence(self._weighed(likes), *self._neighbours, items))

    def colike_totals(self, likes: sparse.csr_array, most: int) -> sparse.csr_array:
        """The highest of the items' total strengths as neighbours of each user's likes."""
        return strongest_products(self._weighed(likes), self._graph, most)

    def user_weights(self, likes: sparse.csr_array) -> Tensor:
        return self.weights[0] + self.activity(likes)[:, None] * self.weights[1]

    def queries(self, users: Users, weights: Tensor) -> Tensor:
        """Times `vectors`, these give the weighted sum of all blocks but co-likes."""
        return self.profiles(users) * weights[:, :-1].repeat_interleave(self.block_widths(), dim=1)

    def profiles(self, users: Users) -> Tensor:
        """The user's side of each block but co-likes, side by side."""
        pooled, widths = self.pooled(users.likes, self.vectors), self.taste_widths.tolist()
        rest = pooled.shape[1] - sum(widths)
        *tastes, _ = pooled.split([*widths, rest], dim=1)
        attributes = pooled.new_tensor(users.vectors)
        others = F.pad(attributes, (rest - attributes.shape[1], 0), value=1)
        return torch.cat([*map(F.normalize, tastes), others], dim=1)

    def pooled(self, likes: sparse.csr_array, table: Tensor) -> Tensor:
        starts, liked = self.sent(likes.indptr).long(), self.sent(likes.indices).long()
        weights = self.pooling[liked] * self.sent(self._weighed(likes).data)
        return weighted_sums(starts, liked, weights, table)

    def activity(self, likes: sparse.csr_array) -> Tensor:
        mean, spread = self.activity_scale
        standard = (self.weights.new_tensor(log_likes(likes)) - mean) / spread
        return standard.clamp(-ACTIVITY_RANGE, ACTIVITY_RANGE)

    def sent(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _weighed(self, likes: sparse.csr_array) -> sparse.csr_array:
        return weighed_by_recency(likes, float(self.half_life))

    @cached_property
    def _neighbours(self) -> tuple[Array, Array]:
        """Co-likes are sparse work, which the CPU does wherever the vectors are."""
        return self.nearest.cpu().numpy(), self.strengths.cpu().numpy()

    @cached_property
    def _graph(self) -> sparse.csr_array:
        nearest, strengths = self._neighbours
        starts = np.arange(len(nearest) + 1) * nearest.shape[1]
        return with_short_indices(strengths.ravel(), nearest.ravel(), starts, len(nearest))


def block_names(contexts: Collection[str], attributes: bool) -> list[str]:
    return [
        "latent",
        *contexts,
        "popularity",
        "hubness",
        *(f"has_{name}" for name in contexts),
        *["attributes"] * attributes,
        "colikes",
    ]


def log_likes(likes: sparse.csr_array) -> Array:
    return np.log1p(np.diff(likes.indptr))


def _levelling(rows: Tensor) -> Tensor:
    """Scales that turn the leading axes down: they hold what most items have in common."""
    energy = rows.norm(dim=0)
    return energy.clamp(min=1e-3 * float(energy.max()) + 1e-12).rsqrt()
