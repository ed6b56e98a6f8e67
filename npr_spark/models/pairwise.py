"""What the models that train on the paper's (user, item, item) tuples share (§6.2)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array, distinct
from npr_spark.features import ContextName
from npr_spark.models.base import Model, WarmStart
from npr_spark.models.configs import POSITIVE, ModelConfig
from npr_spark.ranking.scorer import Scorer
from npr_spark.training.optimisers import RowAdam, RowOptimiser
from npr_spark.training.splits import Stage
from npr_spark.training.trainer import EarlyStopping, Report, fit, on_device

Block = Literal["latent", "item", ContextName]
Loss = Callable[[Any, "Pairs"], Tensor]

CHUNKS_MIXED = 16  # a chunk holds one bucket's users, and a batch should hold many buckets'
RUN = 5  # tuples shuffled as one: they mostly share a user, whose wide row is then updated once
START_SPREAD = 0.05  # the paper starts from U[0, 1], which learns far more slowly


@dataclass(frozen=True)
class PairConfig(ModelConfig):
    """The settings of a model that trains on pairs, with the values of §6.2."""

    needs_negatives = True
    search_space = {"learning_rate": [3e-4, 1e-3, 3e-3], "factors": [32, 100]}

    factors: int = field(default=100, metadata=POSITIVE)
    """The width of the latent vectors."""
    epochs: int = field(default=20, metadata=POSITIVE)
    """The most passes over the training likes. Validation usually stops sooner."""
    final_epochs: int = field(default=2, metadata=POSITIVE)
    """Further passes over all the likes, before the model is registered."""
    batch_size: int = field(default=1024, metadata=POSITIVE)
    """A step's tuples, over all workers."""
    learning_rate: float = field(default=1e-3, metadata=POSITIVE)
    """For SGD in `bpr`, and Adam in the others."""


@dataclass(frozen=True)
class ContextualConfig(PairConfig):
    """The settings of such a model that takes the paper's contexts."""

    item_contexts = ("geo", "topic", "visual")

    l2: dict[Block, float] = field(default_factory=dict)
    """λ by block (`latent`, `item` and the contexts), or one for all. By default, 1e-4 for
    `paper`, and the paper's values for `bpr`."""

    def __post_init__(self) -> None:
        if any(value < 0 for value in self.l2.values()):
            raise ValueError("l2 should be greater than or equal to 0")

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        if isinstance(values.get("l2"), int | float | str):
            values = {**values, "l2": dict.fromkeys(get_args(Block), values["l2"])}
        return super().checked(values)

    def l2_of(self, blocks: Iterable[str], defaults: Callable[[str], float]) -> dict[str, float]:
        """Return λ for the item table and for each block of a user's row."""
        given: dict[Any, float] = self.l2
        return {name: given.get(name, defaults(name)) for name in ("item", *blocks)}


@dataclass(frozen=True)
class Pairs:
    """Tuples (h, j, k) with g(h, j, k): +1 where h likes j and not k, -1 the other way (§4.1)."""

    users: Tensor
    """The distinct h. The tuples are in their order."""
    user_starts: Tensor
    user_at: Tensor
    items: Tensor
    """Two rows: j and k."""
    item_rows: Tensor
    """The distinct rows of the item table that `items` name."""
    item_at: Tensor
    label: Tensor

    @classmethod
    def of(cls, user: Array, items: Array, label: Array, mirror_offset: int) -> "Pairs":
        """Return a batch. Repeats are found on the host: a GPU would stop to count them."""
        users, user_at = distinct(user)
        order = np.argsort(user_at, kind="stable")
        items = items.take(order, axis=1).astype(np.int64)
        item_rows, item_at = distinct((items + np.array([[0], [mirror_offset]])).ravel())
        starts = np.r_[0, np.bincount(user_at).cumsum()]
        columns = users, starts, user_at[order], items, item_rows, item_at, label[order]
        return cls(*map(torch.from_numpy, columns))


class PairNetwork(nn.Module, ABC):
    """The base of the paper's networks. A user's row is their factors, then their tastes (§5.2)."""

    tables, private = ("user_table", "item_table"), ("user_table",)
    mirror_offset = 0
    """Where k's rows start in the item table, if k has rows of its own."""
    features: Tensor

    def __init__(
        self, users: int, factors: int, contexts: Mapping[str, Tensor], items: tuple[int, int]
    ) -> None:
        super().__init__()
        self.contexts = {name: rows.shape[1] for name, rows in contexts.items()}
        self.widths = {"latent": factors} | self.contexts
        self.user_table = nn.Parameter(torch.randn(users, sum(self.widths.values())) * START_SPREAD)
        self.item_table = nn.Parameter(torch.randn(items) * START_SPREAD)
        features = torch.cat([*contexts.values()], dim=1) if contexts else torch.empty(0, 0)
        self.register_buffer("features", features, persistent=False)

    def rows(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """Return the distinct user rows and item rows that the tuples touch."""
        users = F.embedding(pairs.users, self.user_table, sparse=True)
        return users, F.embedding(pairs.item_rows, self.item_table, sparse=True)

    def per_column(self, by_block: Mapping[str, float]) -> Tensor:
        """Return a value for each column of a user's row."""
        values = [by_block[name] for name, width in self.widths.items() for _ in range(width)]
        return self.user_table.new_tensor(values)

    @abstractmethod
    def scorer(self) -> Scorer:
        """Return the item side, which shares the network's memory."""


class PairwiseModel(Model):
    """Trains a `PairNetwork`, by default with Adam and the schedule of §4.4.

    Each process holds the rows of its own users only.
    """

    config: PairConfig
    schedule: ClassVar[Mapping[str, Any]] = {"patience": 3, "cut": 0.2}
    """For EarlyStopping, or empty for none."""
    decay: ClassVar[float] = 1.0
    final_rate: ClassVar[float] = 1.0

    @abstractmethod
    def new_network(self, users: int, contexts: dict[str, Tensor]) -> PairNetwork:
        """Return the untrained network, with rows for so many users."""

    @abstractmethod
    def new_loss(self) -> Loss:
        """Return the loss of `self.network` on a batch."""

    def new_optimiser(self) -> RowOptimiser:
        """Return an optimiser of `self.network`."""
        return RowAdam(self.network, self.config.learning_rate)

    def batch_size(self) -> int:
        """Return this process's share of a batch, so that several take the same steps as one."""
        return max(RUN, self.config.batch_size // self.group.size)

    def build(self, start: WarmStart | None) -> None:
        contexts = {name: torch.from_numpy(rows) for name, rows in self.data.contexts.items()}
        users = self.group.user_row_count(self.data.users, self.data.buckets)
        self.network = self.new_network(users, contexts).to(self.device)
        self.loss, self.optimiser = self.new_loss(), self.new_optimiser()

    def fit_held_out(self, report: Report, name: str = "train") -> None:
        stopping = None
        if self.schedule and self.data.files["validation"]:
            stopping = EarlyStopping(self._validation_loss, **self.schedule)
        self._fit("train", epochs=self.config.epochs, report=report, stopping=stopping, name=name)

    def fit_all(self, report: Report) -> None:
        if "cut" in self.schedule:  # the cuts left it near zero
            self.optimiser.learning_rate = self.config.learning_rate * self.final_rate
        self._fit("final", epochs=self.config.final_epochs, report=report, name="final")

    def scorer(self) -> Scorer:
        return self.network.scorer()

    def user_vectors(self, users: Array) -> Array:
        rows = torch.from_numpy(self.group.user_rows(users, self.data.buckets))
        return self.network.user_table.detach()[rows].cpu().numpy()

    def batches(self, stage: Stage, rng: np.random.Generator | None = None) -> Iterator[Pairs]:
        """Yield one epoch's batches of this process's tuples."""
        rng = rng or self.rng
        chunks, runs_a_batch = self.data.tuples(stage, rng, self.group), self.batch_size() // RUN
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
                yield Pairs.of(user[rows], pair, label, self.network.mirror_offset)

    def _fit(self, stage: Stage, **options: Any) -> None:
        options |= {"decay": self.decay, "group": self.group, "checkpoints": self.data.checkpoints}
        fit(self.network, self.loss, self.optimiser, partial(self.batches, stage), **options)

    @torch.no_grad()
    def _validation_loss(self) -> float:
        total, count = torch.zeros((), device=self.device), 0
        batches = self.batches("validation", np.random.default_rng(self.seed))
        for pairs in on_device(batches, self.device):
            total += self.loss(self.network, pairs) * len(pairs.label)
            count += len(pairs.label)
        return self.group.mean(float(total)) / max(self.group.mean(count), 1e-9)


def ranking_losses(first: Tensor, second: Tensor, pairs: Pairs) -> Tensor:
    """Return -ln δ((r_hj - r_hk) · g) for each tuple (§3.2, §4.2)."""
    return -F.logsigmoid((first - second) * pairs.label)
