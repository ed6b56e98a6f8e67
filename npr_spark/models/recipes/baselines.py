"""The baselines of §6.2."""

from collections import defaultdict

from torch import Tensor

from npr_spark.models import perceptrons
from npr_spark.models.bpr import BPR, BPRLoss
from npr_spark.models.perceptrons import MLP_LAYERS, NCF_LAYERS, Perceptron
from npr_spark.models.recipes.pairwise import Loss, PairRecipe
from npr_spark.models.recipes.presets import BPRSettings, MLPSettings, NCFSettings
from npr_spark.training.optimisers import RowOptimiser, RowSGD
from npr_spark.training.trainer import Report

BPR_L2, BPR_CONTEXT_L2 = 0.02, {"visual": 0.01, "geo": 0.01, "topic": 0.1}
MOST_TUPLES_A_ROW = 4  # in a step, on average
FINE_TUNING_RATE = 0.1  # of the rate for pre-training


class BPRRecipe(PairRecipe[BPRSettings]):
    """Stochastic gradient descent, whose rate falls to 97% after each pass."""

    # It makes every pass: on sparse likes, lists go on improving while the validation loss rises.
    schedule, decay = {}, 0.97

    def _model(self, users: int, contexts: dict[str, Tensor]) -> BPR:
        return BPR(users, self.data.items, self.settings.factors, contexts)

    def _loss(self) -> Loss:
        l2 = defaultdict(lambda: BPR_L2, {**BPR_CONTEXT_L2, **self.settings.l2})
        return BPRLoss(self.model, l2, self._batch_size())

    def _optimiser(self) -> RowOptimiser:
        return RowSGD(self.model, self.settings.learning_rate, self._batch_size())

    def _batch_size(self) -> int:
        rows = min(self.data.users, self.data.items) // self.group.size
        return min(super()._batch_size(), MOST_TUPLES_A_ROW * (rows + 2))


class NCFRecipe(PairRecipe[NCFSettings]):
    """Each half is pre-trained alone, and then their mean is fine-tuned."""

    model: Perceptron
    final_rate = FINE_TUNING_RATE

    def _model(self, users: int, contexts: dict[str, Tensor]) -> Perceptron:
        sizes = users, self.data.items, self.settings.factors
        return Perceptron(*sizes, NCF_LAYERS, factorised=True)

    def _loss(self) -> Loss:
        return perceptrons.pointwise_loss

    def fit_held_out(self, report: Report, name: str = "train") -> None:
        for shares, rate in [((1.0, 0.0), 1), ((0.0, 1.0), 1), ((0.5, 0.5), FINE_TUNING_RATE)]:
            self.model.shares, self.optimiser = shares, self._optimiser()
            self.optimiser.learning_rate *= rate
            super().fit_held_out(report, f"{name}-{shares[0]}")


class MLPRecipe(PairRecipe[MLPSettings]):
    def _model(self, users: int, contexts: dict[str, Tensor]) -> Perceptron:
        sizes = users, self.data.items, self.settings.factors
        return Perceptron(*sizes, MLP_LAYERS, factorised=False)

    def _loss(self) -> Loss:
        return perceptrons.pairwise_loss
