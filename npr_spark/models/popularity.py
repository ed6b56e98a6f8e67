"""The baseline that lists the most liked items for everyone."""

import torch

from npr_spark.models.base import Model
from npr_spark.ranking.scorer import Popularity
from npr_spark.training.like_stream import like_counts
from npr_spark.training.trainer import Report


class MostPopular(Model):
    """Ranks items by their number of likes. It has no settings."""

    def fit_held_out(self, report: Report) -> None:
        self.like_counts = like_counts(self.data, "train")

    def fit_all(self, report: Report) -> None:
        self.like_counts = like_counts(self.data, "final")

    def scorer(self) -> Popularity:
        return Popularity(torch.from_numpy(self.like_counts))
