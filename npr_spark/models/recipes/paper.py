"""The paper's recipe (§4.2 to §4.4): NPR, and with contexts VNPR, TNPR, GNPR and C-NPR."""

from torch import Tensor

from npr_spark.models.cnpr import CNPR, PairLoss
from npr_spark.models.recipes.pairwise import Loss, PairRecipe
from npr_spark.models.recipes.presets import PaperSettings

L2 = 1e-4  # far above the paper's λ, which act on every row at every step


class PaperRecipe(PairRecipe[PaperSettings]):
    # On sparse likes, the validation loss stays near that of chance, ln 2, for several epochs.
    schedule = {**PairRecipe.schedule, "starts_below": 0.68}

    def _model(self, users: int, contexts: dict[str, Tensor]) -> CNPR:
        chosen = self.settings
        return CNPR(users, self.data.items, chosen.factors, contexts, chosen.dropout, chosen.relu)

    def _loss(self) -> Loss:
        # The loss is a mean, so each tuple weighs less in a larger batch. Its rows' λ does too.
        scale, given = PaperSettings.batch_size / self._batch_size(), self.settings.l2
        blocks = "item", *self.model.widths
        return PairLoss(self.model, {name: scale * given.get(name, L2) for name in blocks})
