"""Learning a blend's block weights from validation likes.

The blocks were fitted on the training likes, so those would overrate whichever block memorises
best. A context that is noise gets a weight near zero here.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, sparse
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array, entries_at, indicator
from npr_spark.models.blend import Blend, log_likes
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k

USERS_PER_STEP = 64
PULL_TO_START = 3.0  # in likes: it decides the weights only when there are very few


class Shortlists:
    """Validation users' best items under a blend, marked where the user went on to like one."""

    def __init__(self, blend: Blend, known: Users, held_out: sparse.csr_array, length: int) -> None:
        users, catalog = held_out.shape
        if users:
            scale = [log_likes(known.likes).mean(), log_likes(known.likes).std() + 0.1]
            blend = replace(blend, activity_scale=blend.weights.new_tensor(scale))
        self.blend = blend
        lists = top_k(blend.without_latent(), known, known.likes, length)
        # Some random items too, or weights that lift junk from below the list would look good.
        rng, count = np.random.default_rng(0), min(length // 5, catalog)
        strays = (
            rng.integers(catalog, size=(users, 1)) + rng.permutation(catalog)[:count]
        ) % catalog
        taken = known.likes + held_out + indicator(lists.user, lists.item, held_out.shape)
        strays[entries_at(taken, strays) > 0] = -1
        items = np.hstack([lists.padded(users, length)[0], strays])
        credit = credit_of(items, held_out)
        useful = credit.any(axis=1)
        self.hits, self.known = np.count_nonzero(credit), known[useful]
        self.credit = blend.weights.new_tensor(credit[useful] / max(credit.sum(), 1e-9))
        self.items = torch.as_tensor(items[useful], device=self.credit.device)
        blocks, _ = blend.block_scores(self.known, items[useful])
        self.blocks = (blocks - blocks.mean(dim=1, keepdim=True)).mT.contiguous()
        self.fitted = blend

    def rescore_latent(self, blend: Blend) -> None:
        """Take the first block's scores from a blend whose latent vectors have trained on."""
        latent = blend.latent().contiguous()
        profiles = F.normalize(blend.pooled(self.known.likes, latent))
        parts = (part.split(USERS_PER_STEP) for part in (self.blocks, self.items, profiles))
        for blocks, items, profile in zip(*parts, strict=True):
            scores = (F.embedding(items.clamp(min=0), latent) @ profile[:, :, None]).squeeze(2)
            blocks[:, 0] = scores - scores.mean(dim=1, keepdim=True)

    def fit(self) -> tuple[Blend, float]:
        """The weights that make the held-out likes most likely in their lists, and that loss."""
        if not self.hits:
            return self.blend, 0.0
        spread = self._spreads().clamp(min=1e-3)
        activity = self.blend.activity(self.known.likes)
        terms = torch.stack([torch.ones_like(activity), activity], dim=1)
        padding = torch.where(self.items < 0, -1e4, 0.0)
        start = self.blend.weights * spread

        def loss(weights: Tensor) -> Tensor:
            scores = ((terms @ (weights / spread))[:, None] @ self.blocks).squeeze(1) + padding
            pull = PULL_TO_START / self.hits * (weights - start).square().sum()
            return pull - (scores.log_softmax(dim=1) * self.credit).sum()

        def with_gradient(flat: Array) -> tuple[float, Array]:
            weights = start.new_tensor(flat).view_as(start).requires_grad_()
            value = loss(weights)
            return value.item(), torch.autograd.grad(value, weights)[0].flatten().cpu().numpy()

        latest = (self.fitted.weights * spread).flatten().tolist()
        best = optimize.minimize(with_gradient, latest, jac=True, method="BFGS", tol=1e-3)
        self.fitted = replace(self.blend, weights=start.new_tensor(best.x).view_as(start) / spread)
        return self.fitted, float(best.fun)

    def shares(self) -> list[float]:
        """How much each block moves the scores within a list, as a share of all blocks' sum."""
        moves = (self.fitted.weights[0] * self._spreads()).abs()
        return (moves / moves.sum()).nan_to_num().tolist()

    def _spreads(self) -> Tensor:
        return self.blocks.square().mean(dim=(0, 2)).sqrt()


def credit_of(items: Array, held_out: sparse.csr_array) -> Array:
    """What finding each listed item is worth: nothing, unless it is a held-out like.

    Metrics count every user once, but a heavy user's likes are still more evidence.
    """
    hits = (entries_at(held_out, items) > 0) & (items >= 0)
    return hits / np.sqrt(np.diff(held_out.indptr), dtype=np.float32)[:, None]
