"""Optimisers that touch only the rows in a batch, so a step's cost is that of the batch.

They do not subclass torch's, whose first use imports the compiler stack and takes seconds.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn


class RowOptimiser(ABC):
    """The base of the optimisers. `state` holds, for each parameter, tensors with its rows."""

    def __init__(self, model: nn.Module, learning_rate: float, state: list[list[Tensor]]) -> None:
        self.parameters = list(model.parameters())
        self.learning_rate = learning_rate
        self.state = state
        self.steps = 0

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients and clear them. A sparse gradient must name each row once."""
        self.steps += 1
        for parameter, state in zip(self.parameters, self.state, strict=True):
            gradient, parameter.grad = parameter.grad, None
            if gradient is None:
                continue
            tables = [parameter, *state]
            if gradient.is_sparse:
                rows = gradient._indices()[0]  # `indices` would first sort and copy the rows
                touched = [table.index_select(0, rows) for table in tables]
                self.update(gradient._values(), *touched)
                for table, values in zip(tables, touched, strict=True):
                    table.index_copy_(0, rows, values)
            else:
                self.update(gradient, *tables)

    @abstractmethod
    def update(self, gradient: Tensor, values: Tensor, *state: Tensor) -> None:
        """Change the values and their state in place."""


class RowSGD(RowOptimiser):
    """SGD for a loss that is a mean over `tuples_a_step`: each tuple gets the full rate."""

    def __init__(self, model: nn.Module, learning_rate: float, tuples_a_step: int) -> None:
        super().__init__(model, learning_rate, [[] for _ in model.parameters()])
        self.tuples_a_step = tuples_a_step

    def update(self, gradient: Tensor, values: Tensor, *state: Tensor) -> None:
        values.sub_(gradient, alpha=self.learning_rate * self.tuples_a_step)


class RowAdam(RowOptimiser):
    """Adam (Kingma and Ba 2015) with its usual constants."""

    BETAS = (0.9, 0.999)

    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        moments = [[torch.zeros_like(p) for _ in self.BETAS] for p in model.parameters()]
        super().__init__(model, learning_rate, moments)

    def update(self, gradient: Tensor, values: Tensor, *state: Tensor) -> None:
        (mean, square), (beta1, beta2) = state, self.BETAS
        mean.lerp_(gradient, 1 - beta1)
        square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        scale = square.div(1 - beta2**self.steps).sqrt_().add_(1e-8)
        values.addcdiv_(mean, scale, value=-self.learning_rate / (1 - beta1**self.steps))


class SphereAdagrad(RowOptimiser):
    """Adagrad with one accumulator a row, for rows that are kept at unit length."""

    def __init__(self, model: nn.Module, learning_rate: float) -> None:
        totals = [[p.new_full((len(p), 1), 1e-12)] for p in model.parameters()]
        super().__init__(model, learning_rate, totals)

    def update(self, gradient: Tensor, values: Tensor, *state: Tensor) -> None:
        (total,) = state
        # Only the part of the gradient that is tangent to the sphere can move a row.
        # Worked out on lengths, that takes half as many passes over the rows.
        along = (gradient[:, None] @ values[:, :, None]).squeeze(2)
        tangent = (gradient.norm(dim=1, keepdim=True).square_() - along.square()).clamp_(min=0)
        step = total.add_(tangent).rsqrt().mul_(self.learning_rate)
        shrink = (1 + step.square() * tangent).rsqrt_()
        values.mul_((1 + step * along) * shrink).addcmul_(gradient, step * shrink, value=-1)
