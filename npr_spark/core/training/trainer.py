"""The training loop of every recipe."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from npr_spark.core.training.feed import fed
from npr_spark.core.training.optimisers import RowOptimiser
from npr_spark.core.training.team import ALONE, Team
from npr_spark.errors import DivergedError

Model = TypeVar("Model", bound=nn.Module)
Batch = TypeVar("Batch")
Report = Callable[[dict[str, float]], None]


@dataclass(frozen=True)
class EarlyStopping:
    """The schedule of §4.4."""

    validation_loss: Callable[[], float]
    patience: int
    """Stop after this many epochs in a row without a lower validation loss."""
    cut: float = 1.0
    """Multiply the learning rate by this after each such epoch."""
    least_gain: float = 0.0
    """An epoch has to lower the loss by more than this to count as progress."""
    starts_below: float = math.inf
    """No epoch counts against the model until the loss has once been below this."""


def fit(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Callable[[], Iterable[Batch]],
    *,
    epochs: int,
    report: Report,
    stopping: EarlyStopping | None = None,
    decay: float = 1.0,
    team: Team = ALONE,
) -> None:
    """Train in place. With `stopping`, the model is left as it was after its best epoch.

    Each epoch multiplies the learning rate by `decay`.
    """
    best_loss, best_state, stale = math.inf, None, 0
    for _ in range(epochs):
        started = time.perf_counter()
        metrics = {"learning_rate": optimiser.learning_rate}
        metrics["loss"] = _epoch(model, loss, optimiser, batches(), team)
        optimiser.learning_rate *= decay
        if stopping:
            metrics["validation_loss"] = current = stopping.validation_loss()
            if current < best_loss - stopping.least_gain or best_loss >= stopping.starts_below:
                stale = 0
            else:
                stale += 1
                optimiser.learning_rate *= stopping.cut
            if current < best_loss:
                best_loss, best_state = current, copy.deepcopy(model.state_dict())
        report(metrics | {"seconds": time.perf_counter() - started})
        if stopping and stale >= stopping.patience:
            break
    if best_state:
        model.load_state_dict(best_state)


def _epoch(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Iterable[Batch],
    team: Team,
) -> float:
    model.train()
    device = next(model.parameters()).device
    total, steps = torch.zeros((), device=device), 0  # summed on the device, and read once
    for batch in team.in_step(fed(batches, device)):
        if batch is not None:
            with torch.autocast("cuda", torch.bfloat16, enabled=_has_bfloat16(device)):
                value = loss(model, batch)
            value.backward()
            total, steps = total + value.detach(), steps + 1
        team.share_gradients(model)
        optimiser.step()
    model.eval()
    mean = team.mean(float(total)) / max(team.mean(steps), 1e-9)
    if not math.isfinite(mean):
        raise DivergedError("training diverged: the loss is not finite. Lower train.learning_rate.")
    return mean


@cache
def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
