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
from npr_spark.core.training.feed import fed
from npr_spark.core.training.optimisers import RowAdam
from npr_spark.core.training.splits import Stage
from npr_spark.core.training.team import ALONE, Team
from npr_spark.core.training.trainer import EarlyStopping, Report, fit

L2 = 1e-4  # far above the paper's λ, which act on every row at every step
CHUNKS_MIXED = 16  # a chunk holds one bucket's users, and a batch should hold many buckets'
RUN = 5  # tuples shuffled as one: they mostly share a user, whose wide row is then updated once


class PaperRecipe:
    """A member of a team holds the rows of its own users only."""

    def __init__(
        self,
        data: TrainingData,
        settings: PaperSettings,
        seed: int,
        device: torch.device,
        team: Team = ALONE,
    ) -> None:
        torch.manual_seed(seed)
        self.data, self.settings, self.seed, self.device = data, settings, seed, device
        self.team, self.rng = team, np.random.default_rng([seed, team.rank])
        contexts = {name: torch.from_numpy(rows) for name, rows in data.contexts.items()}
        users = team.user_row_count(data.users, data.buckets)
        self.model = CNPR(users, data.items, settings.factors, contexts, settings.dropout)
        self.model.to(device)
        self.optimiser = RowAdam(self.model, settings.learning_rate)
        self.loss = PairLoss(self.model, defaultdict(lambda: L2, settings.l2))
        self.fit = partial(fit, self.model, self.loss, self.optimiser, team=team)

    def fit_held_out(self, report: Report) -> None:
        # With no validation likes, there is nothing to stop on.
        validated = bool(self.data.files["validation"])
        stopping = EarlyStopping(self._validation_loss, patience=3, cut=0.2) if validated else None
        batches = partial(self.batches, "train")
        self.fit(batches, epochs=self.settings.epochs, report=report, stopping=stopping)

    def fit_all(self, report: Report) -> None:
        self.optimiser.learning_rate = self.settings.learning_rate  # the cuts left it near zero
        self.fit(partial(self.batches, "final"), epochs=self.settings.final_epochs, report=report)

    def scorer(self) -> Scorer:
        return self.model.scorer()

    def user_vectors(self, users: Array) -> Array:
        rows = torch.from_numpy(self.team.user_rows(users, self.data.buckets))
        return self.model.user_table.detach()[rows].cpu().numpy()

    def learned(self) -> dict[str, float]:
        return {}

    def batches(self, stage: Stage, rng: np.random.Generator | None = None) -> Iterator[Pairs]:
        rng = rng or self.rng
        chunks = self.data.tuples(stage, rng, self.team)
        size = self.settings.batch_size // self.team.size  # so a team takes the same steps as one
        while mixed := list(islice(chunks, CHUNKS_MIXED)):
            user, liked, other = (
                np.concatenate([chunk[name] for chunk in mixed])
                for name in ("user", "item", "negative")
            )
            user = self.team.user_rows(user, self.data.buckets)
            runs = rng.permutation(np.arange(0, len(user), RUN))
            for first in range(0, len(runs), per_batch := max(1, size // RUN)):
                rows = (runs[first : first + per_batch, None] + np.arange(RUN)).ravel()
                rows = rows[rows < len(user)]
                # Without a random swap (§4.2), one branch would see liked items only.
                swap = rng.integers(2, size=len(rows), dtype=bool)
                pair = np.stack([liked[rows], other[rows]])
                label = 1 - 2 * swap.astype(np.float32)
                yield Pairs.of(user[rows], np.where(swap, pair[::-1], pair), label, self.data.items)

    @torch.no_grad()
    def _validation_loss(self) -> float:
        total, count = torch.zeros((), device=self.device), 0
        for pairs in fed(self.batches("validation", np.random.default_rng(self.seed)), self.device):
            total += self.loss(self.model, pairs) * len(pairs.label)
            count += len(pairs.label)
        return self.team.mean(float(total)) / self.team.mean(count)
