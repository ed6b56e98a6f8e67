"""C-NPR as the paper gives it (§4, §5.2): the network, its objective and its ranking."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array, distinct
from npr_spark.core.models.paired_products import paired_products
from npr_spark.core.ranking.scorer import Scorer, Users

START_SPREAD = 0.05  # the paper starts from U[0, 1], which learns far more slowly


@dataclass(frozen=True)
class Pairs:
    """Tuples (h, j, k) with g(h, j, k): +1 where h likes j and not k, -1 the other way (§4.1)."""

    users: Tensor
    """The distinct h. The tuples are in their order."""
    user_starts: Tensor
    user_at: Tensor
    items: Tensor
    """Two rows: j, for the first branch, and k, for its mirror."""
    item_rows: Tensor
    """The distinct rows of the two item tables that `items` name."""
    item_at: Tensor
    label: Tensor

    @classmethod
    def of(cls, user: Array, items: Array, label: Array, item_count: int) -> "Pairs":
        """Repeats are found here, on the host: a GPU would have to stop and tell their number."""
        users, user_at = distinct(user)
        order = np.argsort(user_at, kind="stable")
        items = items.take(order, axis=1).astype(np.int64)
        item_rows, item_at = distinct((items + np.array([[0], [item_count]])).ravel())
        starts = np.r_[0, np.bincount(user_at).cumsum()]
        columns = users, starts, user_at[order], items, item_rows, item_at, label[order]
        return cls(*map(torch.from_numpy, columns))


class CNPR(nn.Module):
    """Two branches, each r = relu(w · [p∘q, v∘v̄, t∘t̄, g∘ḡ] + b).

    They share the user's row, [p, v, t, g]. Each has its own item table, w and b.
    """

    tables, private = ("user_table", "item_tables"), ("user_table",)
    features: Tensor

    def __init__(
        self, users: int, items: int, factors: int, contexts: Mapping[str, Tensor], dropout: float
    ) -> None:
        super().__init__()
        self.widths = {"latent": factors} | {name: x.shape[1] for name, x in contexts.items()}
        width = sum(self.widths.values())
        self.item_count, self.dropout = items, dropout
        self.user_table = nn.Parameter(torch.randn(users, width) * START_SPREAD)
        self.item_tables = nn.Parameter(torch.randn(2 * items, factors) * START_SPREAD)
        self.weights = nn.Parameter(torch.rand(2, width))
        self.biases = nn.Parameter(torch.rand(2))
        features = torch.cat([torch.empty(items, 0), *contexts.values()], dim=1)
        self.register_buffer("features", features, persistent=False)

    def rows(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """The distinct user rows and item rows that the tuples touch."""
        users = F.embedding(pairs.users, self.user_table, sparse=True)
        return users, F.embedding(pairs.item_rows, self.item_tables, sparse=True)

    def forward(self, pairs: Pairs, users: Tensor, items: Tensor) -> list[Tensor]:
        """r_hj and r'_hk. Tuples that share a row share its dropout."""
        parts = [items.shape[1], self.features.shape[1]]
        p, tastes = self._drop(users).split(parts, dim=1)
        p, q = p.index_select(0, pairs.user_at), self._drop(items).index_select(0, pairs.item_at)
        scores = []
        for item_q, item, w, b in zip(
            q.chunk(2), pairs.items, self.weights, self.biases, strict=True
        ):
            latent_w, context_w = w.split(parts)
            score = (p * item_q) @ latent_w + b.view(1)
            if len(context_w):
                score = score + paired_products(
                    pairs.user_starts, item, tastes * context_w, self.features
                )
            scores.append(F.relu(score))
        return scores

    def _drop(self, rows: Tensor) -> Tensor:
        """Dropout from 16 random bits a value. On the CPU, torch's own takes half of a step."""
        if not self.training:
            return rows
        words = torch.empty(-(-rows.numel() // 4), dtype=torch.int64, device=rows.device)
        bits = words.random_(-(2**63), None).view(torch.int16)[: rows.numel()].view_as(rows)
        kept = bits.float().ge_(round(self.dropout * 2**16) - 2**15)
        return rows * kept.div_(1 - self.dropout)

    def scorer(self) -> "BranchMean":
        tables = self.item_tables.detach().view(2, self.item_count, -1)
        return BranchMean(tables, self.features, self.weights.detach(), self.biases.detach())


class PairLoss:
    """The objective of §4.2, negated, with the L2 terms of the rows that the batch touches.

    `l2` holds λ for "item", for "latent" (the user's factors) and for each context.
    """

    def __init__(self, model: CNPR, l2: Mapping[str, float]) -> None:
        per_column = [l2[name] for name, width in model.widths.items() for _ in range(width)]
        self.user_l2 = model.weights.new_tensor(per_column)
        self.item_l2 = l2["item"]

    def __call__(self, model: CNPR, pairs: Pairs) -> Tensor:
        users, items = model.rows(pairs)
        first, second = model(pairs, users, items)
        loss = -F.logsigmoid((first - second) * pairs.label).mean()
        if not model.training:
            return loss
        return loss + users.square().sum(0) @ self.user_l2 + self.item_l2 * items.square().sum()


@dataclass(frozen=True)
class BranchMean(Scorer):
    """r = ½(r + r') (§4.3), as matrix products: inside each ReLU is a dot product."""

    kind = "cnpr"
    bytes_per_score = 13

    item_tables: Tensor
    features: Tensor
    weights: Tensor
    biases: Tensor

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        factors = self.item_tables.shape[2]
        vectors = self.weights.new_tensor(users.vectors)
        first, second = (
            torch.addmm(bias, query[:, :factors], table[items].T).addmm_(
                query[:, factors:], self.features[items].T
            )
            for query, table, bias in zip(
                vectors * self.weights[:, None], self.item_tables, self.biases, strict=True
            )
        )
        # Where both ReLUs give zero, the mean before them, which is negative, breaks the tie.
        before = torch.add(first, second, out=out)
        after = first.relu_().add_(second.relu_())
        torch.where(after > 0, after, before, out=out).mul_(0.5)
