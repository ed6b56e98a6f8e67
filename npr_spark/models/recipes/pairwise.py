"""What the recipes that train on the paper's tuples (§6.2) share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.models.pairs import PairModel, Pairs
from npr_spark.models.recipes.presets import PairSettings
from npr_spark.ranking.scorer import Scorer
from npr_spark.training.data import TrainingData
from npr_spark.training.feed import fed
from npr_spark.training.optimisers import RowAdam, RowOptimiser
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import Stage
from npr_spark.training.trainer import EarlyStopping, Report, fit

CHUNKS_MIXED = 16  # a chunk holds one bucket's users, and a batch should hold many buckets'
RUN = 5  # tuples shuffled as one: they mostly share a user, whose wide row is then updated once

Settings = TypeVar("Settings", bound=PairSettings)
Loss = Callable[[Any, Pairs], Tensor]


class PairRecipe(ABC, Generic[Settings]):
    """Adam with the schedule of §4.4, unless a recipe says otherwise.

    A member of a group holds the rows of its own users only.
    """

    schedule: ClassVar[Mapping[str, Any]] = {"patience": 3, "cut": 0.2}
    """For EarlyStopping, or empty for none."""
    decay: ClassVar[float] = 1.0
    final_rate: ClassVar[float] = 1.0

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        seed: int,
        device: torch.device,
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        torch.manual_seed(seed)
        self.data, self.settings, self.seed, self.device = data, settings, seed, device
        self.group, self.rng = group, np.random.default_rng([seed, group.rank])
        contexts = {name: torch.from_numpy(rows) for name, rows in data.contexts.items()}
        self.model = self._model(group.user_row_count(data.users, data.buckets), contexts)
        self.model.to(device)
        self.loss, self.optimiser = self._loss(), self._optimiser()

    @abstractmethod
    def _model(self, users: int, contexts: dict[str, Tensor]) -> PairModel: ...

    @abstractmethod
    def _loss(self) -> Loss: ...

    def _optimiser(self) -> RowOptimiser:
        return RowAdam(self.model, self.settings.learning_rate)

    def _batch_size(self) -> int:
        """This member's share, so that a group takes the same steps as one process."""
        return max(RUN, self.settings.batch_size // self.group.size)

    @property
    def fit(self) -> Callable[..., None]:
        return partial(
            fit,
            self.model,
            self.loss,
            self.optimiser,
            decay=self.decay,
            group=self.group,
            checkpoints=self.data.checkpoints,
        )

    def fit_held_out(self, report: Report, name: str = "train") -> None:
        stopping = None
        if self.schedule and self.data.files["validation"]:
            stopping = EarlyStopping(self._validation_loss, **self.schedule)
        batches = partial(self.batches, "train")
        self.fit(batches, epochs=self.settings.epochs, report=report, stopping=stopping, name=name)

    def fit_all(self, report: Report) -> None:
        if "cut" in self.schedule:  # the cuts left it near zero
            self.optimiser.learning_rate = self.settings.learning_rate * self.final_rate
        self.fit(
            partial(self.batches, "final"),
            epochs=self.settings.final_epochs,
            report=report,
            name="final",
        )

    def scorer(self) -> Scorer:
        return self.model.scorer()

    def user_vectors(self, users: Array) -> Array:
        rows = torch.from_numpy(self.group.user_rows(users, self.data.buckets))
        return self.model.user_table.detach()[rows].cpu().numpy()

    def learned(self) -> dict[str, float]:
        return {}

    def batches(self, stage: Stage, rng: np.random.Generator | None = None) -> Iterator[Pairs]:
        rng = rng or self.rng
        chunks, runs_a_batch = self.data.tuples(stage, rng, self.group), self._batch_size() // RUN
        while mixed := list(islice(chunks, CHUNKS_MIXED)):
            user, liked, other = (
                np.concatenate([chunk[name] for chunk in mixed])
                for name in ("user", "item", "negative")
            )
            user = self.group.user_rows(user, self.data.buckets)
            runs = rng.permutation(np.arange(0, len(user), RUN))
            for first in range(0, len(runs), runs_a_batch):
                rows = (runs[first : first + runs_a_batch, None] + np.arange(RUN)).ravel()
                rows = rows[rows < len(user)]
                # Without a random swap (§4.2), one branch would see liked items only.
                swap = rng.integers(2, size=len(rows), dtype=bool)
                pair = np.stack([liked[rows], other[rows]])
                pair, label = np.where(swap, pair[::-1], pair), 1 - 2 * swap.astype(np.float32)
                yield Pairs.of(user[rows], pair, label, self.model.mirror_offset)

    @torch.no_grad()
    def _validation_loss(self) -> float:
        total, count = torch.zeros((), device=self.device), 0
        for pairs in fed(self.batches("validation", np.random.default_rng(self.seed)), self.device):
            total += self.loss(self.model, pairs) * len(pairs.label)
            count += len(pairs.label)
        return self.group.mean(float(total)) / max(self.group.mean(count), 1e-9)
