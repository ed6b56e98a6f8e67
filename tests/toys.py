"""A signal and a model from outside the package. Both favour the item after one that is liked."""

from dataclasses import dataclass, field

import numpy as np
import torch

from npr_spark.models.base import Model
from npr_spark.models.configs import ModelConfig
from npr_spark.models.hybrid.signal import Signal
from npr_spark.ranking.scorer import Scorer
from npr_spark.training.like_stream import like_counts


def likes_first(users, items):
    """An album is an even item and the next one."""
    return torch.from_numpy(np.take_along_axis(users.likes.sign().toarray(), items // 2 * 2, 1))


@dataclass(frozen=True, kw_only=True)
class NextItem(Signal):
    bonus: torch.Tensor

    @classmethod
    def fit(cls, given):
        bonus = torch.ones(given.data.items)
        return {"next": cls(reason="next in album", start_weight=2, bonus=bonus)}

    def scores(self, users, items):
        return likes_first(users, items) * self.bonus[items]

    def propose(self, users, count):
        return (users.likes.toarray().argsort(axis=1)[:, -count:] + 1) % len(self.bonus)


@dataclass(frozen=True)
class AlbumConfig(ModelConfig):
    boost: float = field(default=1.0, metadata={"gt": 0})


@dataclass(frozen=True)
class AlbumScorer(Scorer):
    shares: torch.Tensor
    boost: float

    def scores(self, users, items, out):
        every = np.tile(np.arange(len(self.shares))[items], (len(users), 1))
        out.copy_(sum(self.parts(users, every).values()))

    def parts(self, users, items):
        follows = self.boost * likes_first(users, items)
        return {"next in album": follows, "popularity": self.shares[items]}


class Album(Model):
    config: AlbumConfig

    def fit_held_out(self, report):
        self.counts = like_counts(self.data, "train")

    def fit_all(self, report):
        self.counts = like_counts(self.data, "final")

    def scorer(self):
        shares = torch.tensor(self.counts / self.counts.sum(), dtype=torch.float32)
        return AlbumScorer(shares, self.config.boost)
