"""The popularity signal: how many like an item, and what its fans are like."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.models.hybrid.signal import (
    ItemBias,
    Signal,
    SignalData,
    UserBatch,
    as_column,
    standardised,
)


@dataclass(frozen=True, kw_only=True)
class LogPopularity(ItemBias):
    """The log of an item's likes."""

    fan_activity: Tensor
    """The mean, over an item's fans, of the log of their likes."""
    fan_mainstream: Tensor
    """The mean, over an item's fans, of the log popularity of what they like."""

    @classmethod
    def fit(cls, given: SignalData) -> dict[str, Signal]:
        fans = np.maximum(given.like_counts, 1)
        popularity, activity, mainstream = np.log(fans), np.zeros(len(fans)), np.zeros(len(fans))
        for likes in given.likes():
            counts = np.diff(likes.indptr)
            activity += np.log1p(counts) @ likes
            mainstream += (likes @ popularity / np.maximum(counts, 1)) @ likes
        signal = cls(
            reason="popularity",
            start_weight=0.2,
            vectors=as_column(np.log1p(given.like_counts)),
            fan_activity=standardised(activity / fans),
            fan_mainstream=standardised(mainstream / fans),
        )
        return {"popularity": signal}

    def features(self, users: UserBatch, items: Array) -> dict[str, Tensor]:
        listed = users.tensor(items)
        return {
            "score": self.scores(users, items),
            "fan_activity": self.fan_activity.take(listed),
            "fan_mainstream": self.fan_mainstream.take(listed),
        }
