"""The hybrid's scorer: a weighted sum of signals, and a network that re-ranks its best items."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.models.cold_start import NewItems
from npr_spark.models.hybrid.signal import DenseSignal, Signal, Taste, UserBatch
from npr_spark.models.hybrid.signals.contexts import Context
from npr_spark.ranking.index import ItemIndex
from npr_spark.ranking.scorer import Scorer, Users

SHORTLIST = 100
PROPOSALS_PER_LISTED = 2  # from the index; each other signal may propose one more
ACTIVITY_RANGE = 2.5  # standard deviations; past that, a weight's trend is not extrapolated


@dataclass(frozen=True)
class SecondStage:
    """A network with one hidden layer and a linear term, whose output is added to the blend."""

    inputs: list[str]
    """The names of the features that it reads, in order."""
    first_layer: Tensor
    """Features × (hidden units + 1). The last column is the linear term."""
    first_bias: Tensor
    last_layer: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """Return the corrections for features of users × items × inputs."""
        hidden = F.linear(features, self.first_layer[:, :-1].T, self.first_bias[:-1]).relu_()
        return hidden @ self.last_layer + features @ self.first_layer[:, -1] + self.first_bias[-1]


@dataclass(frozen=True)
class Blend(Scorer):
    """score(u, i) = Σ_s w_s(u) · signal_s(u, i), plus the second stage for a user's best items.

    It needs only a user's likes and attributes. Each weight is linear in the user's activity,
    which is the standardised log of their number of likes.
    """

    bytes_per_score = 8
    folds_in = True
    remainder = "second stage"

    signals: dict[str, Signal]
    weights: Tensor
    """2 × signals: each signal's weight for a user of mean activity, and its slope."""
    activity_mean: float = 0.0
    activity_spread: float = 1.0
    half_life: float | None = None
    second_stage: SecondStage | None = None
    index: Array | None = None
    """A serialised ItemIndex of the dense signals. Without one, every item is scored."""

    @classmethod
    def of(cls, signals: dict[str, Signal]) -> Self:
        """Return a blend with the signals' starting weights."""
        start = [signal.start_weight for signal in signals.values()]
        return cls(signals, torch.tensor([start, [0.0] * len(start)], dtype=torch.float32))

    def with_signals(self, signals: dict[str, Signal]) -> Self:
        """Return the blend with other fits of the same signals, which keep their weights."""
        columns = dict(zip(self.signals, self.weights.unbind(1), strict=True))
        weights = torch.stack([columns[name] for name in signals], dim=1)
        return replace(self, signals=signals, weights=weights, index=None)

    def without(self, name: str) -> Self:
        """Return the first stage less one signal."""
        others = {other: signal for other, signal in self.signals.items() if other != name}
        return replace(self.with_signals(others), second_stage=None)

    def indexed(self) -> Self:
        """Return the blend with an index of its dense signals."""
        weights = self.mean_weights()
        sizes = torch.cat([each.query_sizes() * weights[name] for name, each in self._dense])
        vectors = torch.cat([each.vectors for _, each in self._dense], dim=1)
        return replace(self, index=ItemIndex.serialised(vectors.cpu().numpy(), sizes.cpu().numpy()))

    def mean_weights(self) -> dict[str, float]:
        """Return each signal's weight for a user of mean activity."""
        return dict(zip(self.signals, self.weights[0].tolist(), strict=True))

    def batch(self, users: Users) -> UserBatch:
        """Return users as the signals take them."""
        return UserBatch(users.vectors, users.likes, self.weights.device, self.half_life)

    def activity(self, users: Users) -> Tensor:
        """Return each user's activity, in standard deviations."""
        standard = (log_likes(users) - self.activity_mean) / self.activity_spread
        return self.weights.new_tensor(standard.clip(-ACTIVITY_RANGE, ACTIVITY_RANGE))

    def features(self, users: Users, items: Array, scores: Array) -> dict[str, Tensor]:
        """Return what the second stage may read of each user's shortlist, which is best first."""
        batch = self.batch(users)
        found = {
            f"{name}.{feature}": values
            for name, signal in self.signals.items()
            for feature, values in signal.features(batch, items).items()
        }
        activity = self.activity(users)[:, None].expand(items.shape)
        return found | {"blend": self.weights.new_tensor(scores), "activity": activity}

    @property
    def shortlist(self) -> int:
        return 0 if self.second_stage is None and self.index is None else SHORTLIST

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        batch, weights = self.batch(users), self._user_weights(users)
        torch.mm(self._queries(batch, weights), self._dense_vectors[items].T, out=out)
        chosen = range(len(self._dense_vectors))[items]
        for name, signal in self.signals.items():
            if not isinstance(signal, DenseSignal):
                signal.add_scores(batch, chosen, weights[name], out)

    def propose(self, users: Users, count: int) -> tuple[Array, Array] | None:
        if self.index is None:
            return None
        batch = self.batch(users)
        queries = self._queries(batch, self._user_weights(users))
        near = self._opened_index.search(queries.cpu().numpy(), PROPOSALS_PER_LISTED * count)
        first = len(self._opened_index)  # of the items that came after the index was built
        later = torch.cat([each.vectors[first:] for _, each in self._dense], dim=1)
        new = (queries @ later.T).topk(min(count, len(later))).indices.cpu().numpy() + first
        own = [signal.propose(batch, count) for signal in self.signals.values()]
        items = np.sort(np.hstack([near, new, *own]))
        items[:, 1:][items[:, 1:] == items[:, :-1]] = -1
        return items, torch.stack([*self.parts(users, items).values()]).sum(dim=0).cpu().numpy()

    def rescore(self, users: Users, items: Array, scores: Array) -> Array:
        if self.second_stage is None:
            return scores
        features = self.features(users, items, scores)
        inputs = torch.stack([features[name] for name in self.second_stage.inputs], dim=2)
        return scores + self.second_stage(inputs).cpu().numpy()

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        batch, weights = self.batch(users), self._user_weights(users)
        parts: dict[str, Tensor] = {}
        for name, signal in self.signals.items():
            part = signal.scores(batch, items) * weights[name][:, None]
            parts[signal.reason] = parts.get(signal.reason, 0) + part
        return parts

    def item_vectors(self, items: Array) -> Tensor:
        weights = self.mean_weights()
        tastes = [
            signal.vectors[items] * max(weights[name], 1e-6) ** 0.5
            for name, signal in self.signals.items()
            if isinstance(signal, Taste)
        ]
        return torch.cat(tastes, dim=1)

    def with_items(self, contexts: Mapping[str, Tensor], like_counts: Tensor) -> Self:
        known = [signal for signal in self.signals.values() if isinstance(signal, Context)]
        rows = [signal.whitened(contexts[signal.reason]) for signal in known]
        new = NewItems.among(rows, [signal.vectors for signal in known], like_counts)
        signals = {name: each.with_items(new, contexts) for name, each in self.signals.items()}
        return replace(self, signals=signals)

    def _user_weights(self, users: Users) -> dict[str, Tensor]:
        weights = self.weights[0] + self.activity(users)[:, None] * self.weights[1]
        return dict(zip(self.signals, weights.unbind(1), strict=True))

    def _queries(self, users: UserBatch, weights: Mapping[str, Tensor]) -> Tensor:
        """Return rows that, times `_dense_vectors`, give the weighted sum of the dense signals."""
        queries = [each.queries(users) * weights[name][:, None] for name, each in self._dense]
        return torch.cat(queries, dim=1)

    @property
    def _dense(self) -> list[tuple[str, DenseSignal]]:
        return [(name, x) for name, x in self.signals.items() if isinstance(x, DenseSignal)]

    @cached_property
    def _dense_vectors(self) -> Tensor:
        """The dense signals side by side. Only scoring the whole catalog needs this copy."""
        return torch.cat([signal.vectors for _, signal in self._dense], dim=1)

    @cached_property
    def _opened_index(self) -> ItemIndex:
        assert self.index is not None
        return ItemIndex.opened(self.index)


def log_likes(users: Users) -> Array:
    """Return the log of one more than each user's number of likes."""
    return np.log1p(np.diff(users.likes.indptr))
