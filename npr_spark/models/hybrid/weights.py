"""Learning the signals' weights from validation likes.

The signals were fitted on the training likes, so those would overrate whichever signal memorises
best. A context that is noise gets a weight near zero here.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, sparse
from torch import Tensor

from npr_spark.core.arrays import Array, entries_at, indicator
from npr_spark.models.hybrid.blend import Blend, log_likes
from npr_spark.models.hybrid.signal import Signal
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k

LISTED, RANDOM_NEGATIVES = 200, 40
PULL_TO_START = 3.0  # in likes: it decides the weights only when there are very few


class Shortlists:
    """Validation users' best items under a blend, marked where the user went on to like one."""

    def __init__(self, blend: Blend, known: Users, held_out: sparse.csr_array) -> None:
        users, catalog = held_out.shape
        if users:
            mean, spread = log_likes(known).mean(), log_likes(known).std() + 0.1
            blend = replace(blend, activity_mean=float(mean), activity_spread=float(spread))
        self.blend, self.latest = blend, blend.weights
        lists = top_k(blend.without("latent"), known, known.likes, LISTED)
        # Some random items too, or weights that lift junk from below the list would look good.
        rng = np.random.default_rng(0)
        shifts = rng.integers(catalog, size=(users, 1))
        negatives = (shifts + rng.permutation(catalog)[:RANDOM_NEGATIVES]) % catalog
        taken = known.likes + held_out + indicator(lists.user, lists.item, held_out.shape)
        negatives[entries_at(taken, negatives) > 0] = -1
        items = np.hstack([lists.padded(users, LISTED)[0], negatives])
        credit = credit_of(items, held_out)
        useful = credit.any(axis=1)
        self.hits = np.count_nonzero(credit)
        self.known, self.items = blend.batch(known[useful]), items[useful]
        self.credit = blend.weights.new_tensor(credit[useful] / max(credit.sum(), 1e-9))
        centred = [self._centred_scores(signal) for signal in blend.signals.values()]
        self.scores = torch.stack(centred, dim=1)  # users × signals × items

    def update(self, name: str, signal: Signal) -> None:
        """Replace one signal by a later state of it."""
        self.blend = replace(self.blend, signals=self.blend.signals | {name: signal})
        self.scores[:, list(self.blend.signals).index(name)] = self._centred_scores(signal)

    def fit(self) -> tuple[Blend, float]:
        """Return the blend whose weights make the held-out likes most likely, and its loss."""
        if not self.hits:
            return self.blend, 0.0
        spread = self._spreads().clamp(min=1e-3)
        activity = self.blend.activity(self.known)
        terms = torch.stack([torch.ones_like(activity), activity], dim=1)
        padding = torch.where(self.known.tensor(self.items) < 0, -1e4, 0.0)
        start = self.blend.weights * spread

        def loss(weights: Tensor) -> Tensor:
            scores = ((terms @ (weights / spread))[:, None] @ self.scores).squeeze(1) + padding
            pull = PULL_TO_START / self.hits * (weights - start).square().sum()
            return pull - (scores.log_softmax(dim=1) * self.credit).sum()

        def with_gradient(flat: Array) -> tuple[float, Array]:
            weights = start.new_tensor(flat).view_as(start).requires_grad_()
            value = loss(weights)
            return value.item(), torch.autograd.grad(value, weights)[0].flatten().cpu().numpy()

        latest = (self.latest * spread).flatten().tolist()
        best = optimize.minimize(with_gradient, latest, jac=True, method="BFGS", tol=1e-3)
        self.latest = start.new_tensor(best.x).view_as(start) / spread
        return replace(self.blend, weights=self.latest), float(best.fun)

    def shares(self) -> dict[str, float]:
        """Return how much each signal moves the scores within a list, as a share of the total."""
        moves = (self.latest[0] * self._spreads()).abs()
        shares = (moves / moves.sum()).nan_to_num().tolist()
        return dict(zip(self.blend.signals, shares, strict=True))

    def _centred_scores(self, signal: Signal) -> Tensor:
        scores = signal.scores(self.known, self.items)
        return scores - scores.mean(dim=1, keepdim=True)

    def _spreads(self) -> Tensor:
        return self.scores.square().mean(dim=(0, 2)).sqrt()


def credit_of(items: Array, held_out: sparse.csr_array) -> Array:
    """Return what finding each listed item is worth: nothing, unless it is a held-out like.

    Metrics count every user once, but a heavy user's likes are still more evidence.
    """
    hits = (entries_at(held_out, items) > 0) & (items >= 0)
    return hits / np.sqrt(np.diff(held_out.indptr), dtype=np.float32)[:, None]
