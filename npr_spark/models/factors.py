"""Plain matrix factorisation: a score is a user's vector times an item's."""

from dataclasses import dataclass

import torch
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.ranking.scorer import Scorer, Users


@dataclass(frozen=True)
class Factors(Scorer):
    kind = "factors"

    vectors: Tensor

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        torch.mm(out.new_tensor(users.vectors), self.vectors[items].T, out=out)

    def item_vectors(self, items: Array) -> Tensor:
        return self.vectors[items]
