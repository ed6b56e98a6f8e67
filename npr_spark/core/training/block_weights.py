"""Learning a blend's block weights from validation likes.

The blocks were fitted on the training likes, so those would overrate whichever block memorises
best. A context that is noise gets a weight near zero here.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, sparse
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.core.models.blend import Blend, log_likes
from npr_spark.core.ranking.scorer import Users
from npr_spark.core.ranking.top_k import top_k

USERS_PER_STEP = 64
PULL_TO_START = 3.0  # in likes: it decides the weights only when there are very few


class Shortlists:
    """Validation users' best items under a blend, marked where the user went on to like one."""

    def __init__(
        self, blend: Blend, known: sparse.csr_array, held_out: sparse.csr_array, length: int
    ) -> None:
        activity = log_likes(known)
        scale = blend.weights.new_tensor([activity.mean(), activity.std() + 0.1])
        self.blend = replace(blend, activity_scale=scale)
        lists = top_k(blend, Users.from_likes(known), known, length)
        items = np.full((known.shape[0], length + length // 5), -1)
        items[lists.user, lists.rank - 1] = lists.item
        users = np.arange(len(items))[:, None]
        # Some random items too, or weights that lift junk from below the list would look good.
        strays = np.random.default_rng(0).integers(known.shape[1], size=(len(items), length // 5))
        items[:, length:] = np.where((known + held_out)[users, strays].toarray(), -1, strays)
        hits = held_out[users, items].toarray() * (items >= 0)
        useful = hits.any(axis=1)
        # Metrics count every user once, but a heavy user's likes are still more evidence.
        credit = hits[useful] / np.sqrt(np.diff(held_out.indptr)[useful, None])
        self.known = known[useful]
        self.credit = blend.weights.new_tensor(credit / max(credit.sum(), 1e-9))
        self.hits = int(hits.sum())
        self.items = torch.as_tensor(items[useful], device=scale.device)
        steps = range(0, len(self.items), USERS_PER_STEP)
        self.steps = [slice(start, start + USERS_PER_STEP) for start in steps]
        self.blocks = self.credit.new_empty(*self.items.shape, blend.weights.shape[1])
        for rows in self.steps:
            self.blocks[rows] = blend.block_scores(self.known[rows], self.items[rows].clamp(min=0))

    def rescore_latent(self, latent: Blend) -> None:
        """Take the first block's scores from a blend whose latent vectors have trained on."""
        for rows in self.steps:
            profile = latent.profiles(self.known[rows])[0]
            vectors = latent.vectors[:, : profile.shape[1]][self.items[rows]]
            self.blocks[rows, :, :1] = vectors @ profile[:, :, None]

    def fit(self) -> tuple[Blend, float]:
        """The weights that make the held-out likes most likely in their lists, and that loss."""
        if not self.hits:
            return self.blend, 0.0
        centred = self.blocks - self.blocks.mean(dim=1, keepdim=True)
        spread = centred.square().mean(dim=(0, 1)).sqrt().clamp(min=1e-3)
        blocks = (centred / spread).transpose(1, 2).contiguous()
        activity = self.blend.activity(self.known)
        terms = torch.stack([torch.ones_like(activity), activity], dim=1)
        padding = torch.where(self.items < 0, -1e4, 0.0)
        start = self.blend.weights * spread

        def loss(weights: Tensor) -> Tensor:
            scores = ((terms @ weights)[:, None] @ blocks).squeeze(1) + padding
            pull = PULL_TO_START / self.hits * (weights - start).square().sum()
            return pull - (scores.log_softmax(dim=1) * self.credit).sum()

        def with_gradient(flat: Array) -> tuple[float, Array]:
            weights = start.new_tensor(flat).view_as(start).requires_grad_()
            value = loss(weights)
            return value.item(), torch.autograd.grad(value, weights)[0].flatten().cpu().numpy()

        best = optimize.minimize(
            with_gradient, start.flatten().tolist(), jac=True, method="BFGS", tol=1e-3
        )
        weights = start.new_tensor(best.x).view_as(start) / spread
        return replace(self.blend, weights=weights), float(best.fun)
