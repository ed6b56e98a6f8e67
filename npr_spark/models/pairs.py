"""Batches of (user, item, item) tuples, and what the models that train on them share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array, distinct
from npr_spark.ranking.scorer import Scorer

START_SPREAD = 0.05  # the paper starts from U[0, 1], which learns far more slowly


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
        """Repeats are found here, on the host: a GPU would have to stop and tell their number."""
        users, user_at = distinct(user)
        order = np.argsort(user_at, kind="stable")
        items = items.take(order, axis=1).astype(np.int64)
        item_rows, item_at = distinct((items + np.array([[0], [mirror_offset]])).ravel())
        starts = np.r_[0, np.bincount(user_at).cumsum()]
        columns = users, starts, user_at[order], items, item_rows, item_at, label[order]
        return cls(*map(torch.from_numpy, columns))


class PairModel(nn.Module, ABC):
    """A user's row is their latent factors, then their preference for each context (§5.2)."""

    tables, private = ("user_table", "item_table"), ("user_table",)
    mirror_offset = 0
    """Where k's rows start in the item table, if k has rows of its own."""
    features: Tensor

    def __init__(
        self, users: int, factors: int, contexts: Mapping[str, Tensor], items: tuple[int, int]
    ) -> None:
        super().__init__()
        self.widths = {"latent": factors} | {name: x.shape[1] for name, x in contexts.items()}
        self.user_table = nn.Parameter(torch.randn(users, sum(self.widths.values())) * START_SPREAD)
        self.item_table = nn.Parameter(torch.randn(items) * START_SPREAD)
        features = torch.cat([*contexts.values()], dim=1) if contexts else torch.empty(0, 0)
        self.register_buffer("features", features, persistent=False)

    def rows(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """The distinct user rows and item rows that the tuples touch."""
        users = F.embedding(pairs.users, self.user_table, sparse=True)
        return users, F.embedding(pairs.item_rows, self.item_table, sparse=True)

    def per_column(self, by_block: Mapping[str, float]) -> Tensor:
        """A value for each column of a user's row."""
        values = [by_block[name] for name, width in self.widths.items() for _ in range(width)]
        return self.user_table.new_tensor(values)

    @abstractmethod
    def scorer(self) -> Scorer: ...


def ranking_losses(first: Tensor, second: Tensor, pairs: Pairs) -> Tensor:
    """-ln δ((r_hj - r_hk) · g) for each tuple (§3.2, §4.2)."""
    return -F.logsigmoid((first - second) * pairs.label)
