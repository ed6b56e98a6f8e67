"""C-NPR as the paper gives it (§4, §5.2): the network, its objective and its ranking."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.core.paired_products import paired_products
from npr_spark.models.cold_start import NewItems
from npr_spark.models.pairwise import (
    ContextualConfig,
    Loss,
    PairNetwork,
    Pairs,
    PairwiseModel,
    ranking_losses,
)
from npr_spark.ranking.scorer import Scorer, Users, block_products

L2 = 1e-4  # far above the paper's λ, which act on every row at every step


@dataclass(frozen=True)
class CNPRConfig(ContextualConfig):
    """The settings of `CNPR`."""

    search_space = {"dropout": [0.3, 0.45, 0.6], "l2": [1e-5, 1e-4, 1e-3]}

    dropout: float = field(default=0.45, metadata={"ge": 0, "lt": 1})
    """On the embeddings."""
    relu: bool = True
    """`false` is the paper's NPR-noact."""


class CNPR(PairwiseModel):
    """The paper's model (§4.2 to §4.4): NPR, and with contexts VNPR, TNPR, GNPR and C-NPR."""

    config: CNPRConfig
    # On sparse likes, the validation loss stays near that of chance, ln 2, for several epochs.
    schedule = {**PairwiseModel.schedule, "starts_below": 0.68}

    def new_network(self, users: int, contexts: dict[str, Tensor]) -> PairNetwork:
        sizes = users, self.data.items, self.config.factors
        return CNPRNetwork(*sizes, contexts, self.config.dropout, self.config.relu)

    def new_loss(self) -> Loss:
        # The loss is a mean, so each tuple weighs less in a larger batch. Its rows' λ does too.
        scale = CNPRConfig.batch_size / self.batch_size()
        l2 = self.config.l2_of(self.network.widths, lambda _: L2)
        return PairLoss(self.network, {name: scale * value for name, value in l2.items()})


class CNPRNetwork(PairNetwork):
    """Two branches, each r = relu(w · [p∘q, v∘v̄, t∘t̄, g∘ḡ] + b). NPR-noact has no ReLU.

    They share the user's row, [p, v, t, g]. Each has its own half of the item table, w and b.
    """

    def __init__(
        self,
        users: int,
        items: int,
        factors: int,
        contexts: Mapping[str, Tensor],
        dropout: float,
        relu: bool = True,
    ) -> None:
        super().__init__(users, factors, contexts, (2 * items, factors))
        self.mirror_offset, self.dropout, self.relu = items, dropout, relu
        self.weights = nn.Parameter(torch.rand(2, self.user_table.shape[1]))
        self.biases = nn.Parameter(torch.rand(2))

    def forward(self, pairs: Pairs, users: Tensor, items: Tensor) -> list[Tensor]:
        """Return r_hj and r'_hk. Tuples that share a row share its dropout."""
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
            scores.append(F.relu(score) if self.relu else score)
        return scores

    def _drop(self, rows: Tensor) -> Tensor:
        """Apply dropout with 16 random bits a value. On the CPU, torch's takes half of a step."""
        if not self.training:
            return rows
        words = torch.empty(-(-rows.numel() // 4), dtype=torch.int64, device=rows.device)
        bits = words.random_(-(2**63), None).view(torch.int16)[: rows.numel()].view_as(rows)
        kept = bits.float().ge_(round(self.dropout * 2**16) - 2**15)
        return rows * kept.div_(1 - self.dropout)

    def scorer(self) -> "BranchMean":
        tables = self.item_table.detach().unflatten(0, (2, -1))
        features = self.features.view(tables.shape[1], self.features.shape[1])
        weights, biases = self.weights.detach(), self.biases.detach()
        return BranchMean(tables, features, weights, biases, self.relu, self.contexts)


class PairLoss:
    """The objective of §4.2, negated, with the L2 terms of the rows that the batch touches.

    `l2` holds λ for "item", for "latent" (the user's factors) and for each context.
    """

    def __init__(self, model: PairNetwork, l2: Mapping[str, float]) -> None:
        self.user_l2, self.item_l2 = model.per_column(l2), l2["item"]

    def __call__(self, model: CNPRNetwork, pairs: Pairs) -> Tensor:
        users, items = model.rows(pairs)
        first, second = model(pairs, users, items)
        loss = ranking_losses(first, second, pairs).mean()
        if not model.training:
            return loss
        return loss + users.square().sum(0) @ self.user_l2 + self.item_l2 * items.square().sum()


@dataclass(frozen=True)
class BranchMean(Scorer):
    """r = ½(r + r') (§4.3), as matrix products: inside each ReLU is a dot product."""

    bytes_per_score = 13
    remainder = "ReLU"

    item_tables: Tensor
    features: Tensor
    weights: Tensor
    biases: Tensor
    relu: bool
    contexts: dict[str, int]
    """The width of each context among `features`."""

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
        before = torch.add(first, second, out=out)
        if self.relu:
            # Where both ReLUs give zero, the mean before them, which is negative, breaks the tie.
            after = first.relu_().add_(second.relu_())
            torch.where(after > 0, after, before, out=out)
        out.mul_(0.5)

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        rows = [
            torch.cat([table[items], self.features[items]], dim=2) * weights
            for table, weights in zip(self.item_tables, self.weights, strict=True)
        ]
        queries = self.weights.new_tensor(users.vectors)
        return block_products(queries, (rows[0] + rows[1]) / 2, self.contexts)

    def item_vectors(self, items: Array) -> Tensor:
        return self.item_tables[:, items].mean(dim=0)

    def with_items(self, contexts: Mapping[str, Tensor], like_counts: Tensor) -> Self:
        rows = torch.cat([contexts[name] for name in self.contexts], dim=1)
        new = NewItems.among([rows], [self.features], like_counts)
        tables = torch.stack([new.extend(table) for table in self.item_tables])
        return replace(self, item_tables=tables, features=torch.cat([self.features, rows]))
