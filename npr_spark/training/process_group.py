"""Several processes that train one model, each on its own buckets of users."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

from npr_spark.core.arrays import Array

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class ProcessGroup:
    """One process's place among those that train a model. A group of one communicates nothing.

    Each holds the item side, and applies the same summed gradients to it. A parameter that a model
    names in its `private` attribute holds the process's own users, and never leaves it.
    """

    rank: int = 0
    size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        return self.rank == 0

    def owns(self, bucket: int) -> bool:
        """Return whether this process trains on a bucket."""
        return bucket % self.size == self.rank

    def user_rows(self, users: Array, buckets: int) -> Array:
        """Return users' rows in their process's table. An index is place × buckets + bucket."""
        return users // buckets * -(-buckets // self.size) + users % buckets // self.size

    def user_row_count(self, users: int, buckets: int) -> int:
        """Return how many rows that table needs."""
        return -(-users // buckets) * -(-buckets // self.size)

    def total(self, values: Tensor) -> Tensor:
        """Return the sum over the processes. All of them have to call it."""
        if self.size > 1:
            values = values.cpu().clone()
            distributed.all_reduce(values)
        return values

    def mean(self, value: float) -> float:
        """Return the mean over the processes. All of them have to call it."""
        return float(self.total(torch.tensor(value, dtype=torch.float64))) / self.size

    def in_step(self, batches: Iterable[Batch]) -> Iterator[Batch | None]:
        """Yield the batches, and then None until all processes have run out."""
        if self.size == 1:
            yield from batches
            return
        remaining = iter(batches)
        while True:
            batch = next(remaining, None)
            if not self.mean(batch is not None):
                return
            yield batch

    def share_gradients(self, model: nn.Module) -> None:
        """Sum the gradients over the processes. `model.tables` names those that are sparse."""
        if self.size == 1:
            return
        for name, parameter in model.named_parameters():
            if name in getattr(model, "private", ()):
                continue
            if name in getattr(model, "tables", ()):
                parameter.grad = self._summed_rows(parameter)
            else:
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
                distributed.all_reduce(parameter.grad)

    def _summed_rows(self, table: Tensor) -> Tensor:
        """Return a sparse gradient's sum. NCCL has none, so touched rows are gathered and added."""
        rows, values = table.new_empty(0, dtype=torch.long), table.detach()[:0]
        if table.grad is not None:
            rows, values = table.grad._indices()[0], table.grad._values()
        counts = self.total(torch.eye(self.size, dtype=torch.long)[self.rank] * len(rows)).tolist()

        def gathered(own: Tensor) -> Tensor:
            parts = own.new_empty(sum(counts), *own.shape[1:])
            for rank, part in enumerate(parts.split(counts)):
                if len(part):
                    distributed.broadcast(part.copy_(own) if rank == self.rank else part, rank)
            return parts

        distinct, place = gathered(rows).unique(return_inverse=True)
        sums = values.new_zeros(len(distinct), values.shape[1])
        # A process at a time: atomic adds in any order would let the processes' tables drift apart.
        for at, part in zip(place.split(counts), gathered(values).split(counts), strict=True):
            sums.index_add_(0, at, part)
        return row_gradient(table, distinct, sums)


SINGLE_PROCESS = ProcessGroup()


def row_gradient(table: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    """Return a table's gradient, from that of some distinct rows."""
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)
