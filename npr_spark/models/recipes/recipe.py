"""What every recipe provides."""

from typing import Protocol

from npr_spark.core.arrays import Array
from npr_spark.ranking.scorer import Scorer
from npr_spark.training.data import TrainingData
from npr_spark.training.trainer import Report


class Recipe(Protocol):
    data: TrainingData

    def fit_held_out(self, report: Report) -> None:
        """Train on the training likes, and adapt to the validation likes."""

    def fit_all(self, report: Report) -> None:
        """Continue briefly on every like."""

    def scorer(self) -> Scorer:
        """The item side as it stands. Further training may change it."""

    def user_vectors(self, users: Array) -> Array:
        """What the scorer needs of these user indices, besides their likes."""

    def learned(self) -> dict[str, float]:
        """What validation decided, for the record."""
