"""The attributes signal: how much more than others the people like the user like an item."""

from dataclasses import dataclass

import torch
from torch import Tensor

from npr_spark.models.attribute_lifts import fan_counts, log_lifts
from npr_spark.models.hybrid.signal import DenseSignal, Signal, SignalData, UserBatch
from npr_spark.training.like_stream import user_buckets


@dataclass(frozen=True, kw_only=True)
class Attributes(DenseSignal):
    """The sum of the log lifts of a user's attributes. `vectors` is items × attribute values."""

    @classmethod
    def fit(cls, given: SignalData) -> dict[str, Signal]:
        data = given.data
        if not data.attributes:
            return {}
        lifts = log_lifts(fan_counts(data.attributes, user_buckets(data, given.stage), data.items))
        signal = cls(reason="attributes", start_weight=0.3, vectors=torch.from_numpy(lifts))
        return {"attributes": signal}

    def queries(self, users: UserBatch) -> Tensor:
        # A batch of no users has vectors of no width.
        return self.vectors.new_tensor(users.vectors).view(len(users), self.vectors.shape[1])
