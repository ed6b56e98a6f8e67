"""C-NPR as one would first write it from the paper: whole tables, autograd and dense Adam."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.training.data import TrainingData

FACTORS, BATCH, DROPOUT = 100, 1024, 0.45
L2 = {"latent": 1e-7, "visual": 1e-6, "topic": 1e-5, "geo": 1e-6}  # §6.2


class PlainCNPR(nn.Module):
    def __init__(self, data: TrainingData, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(0)
        widths = {"latent": FACTORS} | {name: x.shape[1] for name, x in data.contexts.items()}
        self.users = nn.ModuleDict({n: nn.Embedding(data.users, w) for n, w in widths.items()})
        self.items = nn.ModuleList(nn.Embedding(data.items, FACTORS) for _ in range(2))
        self.outputs = nn.ModuleList(nn.Linear(sum(widths.values()), 1) for _ in range(2))
        for table in (*self.users.values(), *self.items):
            nn.init.normal_(table.weight, std=0.05)  # our start, which is the faster one
        for output in self.outputs.parameters():
            nn.init.uniform_(output)
        self.register_buffer("features", torch.from_numpy(np.hstack(list(data.contexts.values()))))
        self.to(device)
        # Decay inside Adam is the same L2 as in the loss, and faster.
        groups = [
            *({"params": t.parameters(), "weight_decay": 2 * L2[n]} for n, t in self.users.items()),
            {"params": self.items.parameters(), "weight_decay": 2 * L2["latent"]},
            {"params": self.outputs.parameters()},
        ]
        self.adam = torch.optim.Adam(groups, lr=1e-3)

    def step(self, batch: Tensor) -> None:
        user, liked, other = batch.T
        swap = torch.rand(len(user), device=user.device) < 0.5
        pair = torch.where(swap, other, liked), torch.where(swap, liked, other)
        p = F.dropout(torch.cat([table(user) for table in self.users.values()], dim=1), DROPOUT)
        first, second = (
            F.relu(output(p * torch.cat([F.dropout(q(item), DROPOUT), self.features[item]], dim=1)))
            for output, q, item in zip(self.outputs, self.items, pair, strict=True)
        )
        loss = -F.logsigmoid((first - second).squeeze(1) * torch.where(swap, -1, 1)).mean()
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()

    def batches(self, data: TrainingData) -> Iterator[Tensor]:
        tuples = np.vstack([np.column_stack(list(c.values())) for c in data.tuples("train")])
        shuffled = torch.from_numpy(tuples)[torch.randperm(len(tuples))]
        return iter(shuffled.to(self.features.device).split(BATCH))

    @torch.no_grad()
    def scores(self, users: np.ndarray) -> np.ndarray:
        p = torch.cat([table.weight[users] for table in self.users.values()], dim=1)
        branches = (
            F.relu((p * output.weight) @ torch.cat([q.weight, self.features], 1).T + output.bias)
            for output, q in zip(self.outputs, self.items, strict=True)
        )
        return sum(branches).cpu().numpy()
