"""A signal and a model from outside the package. Both favour the item after one that is liked."""

from dataclasses import dataclass, field

import numpy as np
import torch

from npr_spark.models.base import Model
from npr_spark.models.configs import ModelConfig
from npr_spark.models.hybrid.signal import Signal
from npr_spark.ranking.scorer import Scorer
from npr_spark.training.like_stream import like_counts


def previous_items(data):
    """An album is an even item and the next one."""
    return np.arange(data.items) // 2 * 2


def likes_before(users, previous, items):
    return torch.from_numpy(np.take_along_axis(users.likes.sign().toarray(), previous[items], 1))


@dataclass(frozen=True, kw_only=True)
class NextItem(Signal):
    previous: np.ndarray

    @classmethod
    def fit(cls, given):
        return {
            "next": cls(reason="next in album", start_weight=2, previous=previous_items(given.data))
        }

    def scores(self, users, items):
        return likes_before(users, self.previous, items)

    def propose(self, users, count):
        liked = users.likes.toarray().argsort(axis=1)[:, -count:]
        return (liked + 1) % len(self.previous)


@dataclass(frozen=True)
class AlbumConfig(ModelConfig):
    boost: float = field(default=1.0, metadata={"gt": 0})


@dataclass(frozen=True)
class AlbumScorer(Scorer):
    previous: np.ndarray
    shares: torch.Tensor
    boost: float

    def scores(self, users, items, out):
        every = np.tile(np.arange(len(self.previous))[items], (len(users), 1))
        out.copy_(sum(self.parts(users, every).values()))

    def parts(self, users, items):
        follows = self.boost * likes_before(users, self.previous, items)
        return {"next in album": follows, "popularity": self.shares[items]}


class Album(Model):
    config: AlbumConfig

    def fit_held_out(self, report):
        self.counts = like_counts(self.data, "train")

    def fit_all(self, report):
        self.counts = like_counts(self.data, "final")

    def scorer(self):
        shares = torch.tensor(self.counts / self.counts.sum(), dtype=torch.float32)
        return AlbumScorer(previous_items(self.data), shares, self.config.boost)
