"""The paper's recipe (§4.2 to §4.4)."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from npr_spark.core.arrays import Array
from npr_spark.core.models.cnpr import CNPR, PairLoss, Pairs
from npr_spark.core.ranking.scorer import Scorer
from npr_spark.core.recipes.presets import PaperSettings
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.optimisers import RowAdam
from npr_spark.core.training.splits import Stage
from npr_spark.core.training.trainer import EarlyStopping, Report, fit

L2 = 1e-4  # far above the paper's λ, which act on every row at every step
CHUNKS_MIXED = 16  # a chunk holds one bucket's users, and a batch should hold many buckets'


class PaperRecipe:
    def __init__(
        self, data: TrainingData, settings: PaperSettings, seed: int, device: torch.device
    ) -> None:
        torch.manual_seed(seed)
        self.data, self.settings, self.seed, self.device = data, settings, seed, device
        self.rng = np.random.default_rng(seed)
        contexts = {name: torch.from_numpy(rows) for name, rows in data.contexts.items()}
        self.model = CNPR(data.users, data.items, settings.factors, contexts, settings.dropout)
        self.model.to(device)
        self.optimiser = RowAdam(self.model, settings.learning_rate)
        self.loss = PairLoss(self.model, defaultdict(lambda: L2, settings.l2))
        self.fit = partial(fit, self.model, self.loss, self.optimiser)

    def fit_held_out(self, report: Report) -> None:
        # With no validation likes, there is nothing to stop on.
        validated = any(True for _ in self.data.tuples("validation", None))
        stopping = EarlyStopping(self._validation_loss, patience=3, cut=0.2) if validated else None
        batches = partial(self._batches, "train", self.rng)
        self.fit(batches, epochs=self.settings.epochs, report=report, stopping=stopping)

    def fit_all(self, report: Report) -> None:
        self.optimiser.learning_rate = self.settings.learning_rate  # the cuts left it near zero
        batches = partial(self._batches, "final", self.rng)
        self.fit(batches, epochs=self.settings.final_epochs, report=report)

    def scorer(self) -> Scorer:
        return self.model.scorer()

    def user_vectors(self, users: Array) -> Array:
        return self.model.user_table.detach()[torch.tensor(users)].cpu().numpy()

    def learned(self) -> dict[str, float]:
        return {}

    def _batches(self, stage: Stage, rng: np.random.Generator) -> Iterator[Pairs]:
        chunks = self.data.tuples(stage, rng)
        while mixed := list(islice(chunks, CHUNKS_MIXED)):
            rows = np.concatenate(
                [np.column_stack([c["user"], c["item"], c["negative"]]) for c in mixed]
            )
            rows = torch.from_numpy(rows[rng.permutation(len(rows))]).to(self.device)
            # Without a random swap (§4.2), one branch would see liked items only.
            swaps = torch.from_numpy(rng.integers(2, size=len(rows), dtype=bool)).to(self.device)
            size = self.settings.batch_size
            for batch, swap in zip(rows.split(size), swaps.split(size), strict=True):
                columns = batch.T.long()
                pair = torch.where(swap, columns[1:].flip(0), columns[1:])
                yield Pairs(columns[0], pair, torch.where(swap, -1.0, 1.0))

    @torch.no_grad()
    def _validation_loss(self) -> float:
        total, count = torch.zeros((), device=self.device), 0
        for pairs in self._batches("validation", np.random.default_rng(self.seed)):
            total += self.loss(self.model, pairs) * len(pairs.label)
            count += len(pairs.label)
        return float(total) / count
