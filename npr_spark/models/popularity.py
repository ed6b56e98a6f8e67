"""Most popular first: the baseline, and the list for a user whom the model does not know."""

from dataclasses import dataclass

import torch

from npr_spark.ranking.scorer import Scorer, Users


@dataclass(frozen=True)
class Popularity(Scorer):
    kind = "popularity"

    like_counts: torch.Tensor

    def scores(self, users: Users, items: slice, out: torch.Tensor) -> None:
        out.copy_(self.like_counts[items].float())
