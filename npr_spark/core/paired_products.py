"""Products of users' rows with the rows of their own items, without gathering either."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def paired_products(starts: Tensor, items: Tensor, users: Tensor, table: Tensor) -> Tensor:
    """Return `users[u] · table[i]` for each i in `items[starts[u] : starts[u + 1]]`."""
    return _PairedProducts.apply(starts, items, users, table)


def weighted_sums(starts: Tensor, items: Tensor, weights: Tensor, table: Tensor) -> Tensor:
    """Return, for each user, the weighted sum of their items' rows."""
    return F.embedding_bag(items, table, starts[:-1], mode="sum", per_sample_weights=weights)


class _PairedProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, starts: Tensor, items: Tensor, users: Tensor, table: Tensor) -> Tensor:
        ctx.save_for_backward(starts, items, users, table)
        shape, zeros = (len(users), len(table)), table.new_zeros(len(items))
        if not 0 < len(items) <= len(users) * len(table):  # too many repeats for a sparse tensor
            rows = torch.repeat_interleave(starts.diff(), output_size=len(items))
            return (users @ table.T)[rows, items].to(table.dtype)
        pattern = torch.sparse_csr_tensor(starts, items, zeros, shape, check_invariants=False)
        return torch.sparse.sampled_addmm(pattern, users, table.T).values().clone()

    @staticmethod
    def backward(ctx: Any, errors: Tensor) -> tuple[None, None, Tensor, Tensor | None]:
        starts, items, users, table = ctx.saved_tensors
        table = table.detach().requires_grad_(ctx.needs_input_grad[3])
        with torch.enable_grad():
            by_user = weighted_sums(starts, items, errors.contiguous(), table)
        # The table's gradient is the same sums, transposed.
        by_row = torch.autograd.grad(by_user, table, users)[0] if table.requires_grad else None
        return None, None, by_user.detach(), by_row
