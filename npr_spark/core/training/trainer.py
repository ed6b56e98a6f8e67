"""The training loop of every recipe."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor, nn

from npr_spark.core.training.optimisers import RowOptimiser
from npr_spark.errors import DataError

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
    """A loss is lower only by more than this."""


def fit(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Callable[[], Iterable[Batch]],
    *,
    epochs: int,
    report: Report,
    stopping: EarlyStopping | None = None,
) -> None:
    """Train in place. With `stopping`, the model is left as it was after its best epoch."""
    best_loss, best_state, stale = math.inf, None, 0
    for _ in range(epochs):
        started = time.perf_counter()
        metrics = {"learning_rate": optimiser.learning_rate}
        metrics["loss"] = _epoch(model, loss, optimiser, batches())
        if stopping:
            metrics["validation_loss"] = current = stopping.validation_loss()
            if current < best_loss - stopping.least_gain:
                best_loss, stale = current, 0
                best_state = {name: value.clone() for name, value in model.state_dict().items()}
            else:
                stale += 1
                optimiser.learning_rate *= stopping.cut
        report(metrics | {"seconds": time.perf_counter() - started})
        if stopping and stale >= stopping.patience:
            break
    if best_state and stale:
        model.load_state_dict(best_state)


def _epoch(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Iterable[Batch],
) -> float:
    model.train()
    total: Tensor | float = 0.0  # summed on the device, and read once
    steps = 0
    for batch in batches:
        value = loss(model, batch)
        value.backward()
        optimiser.step()
        total, steps = total + value.detach(), steps + 1
    model.eval()
    mean = float(total) / max(steps, 1)
    if not math.isfinite(mean):
        raise DataError("training diverged: the loss is not finite. Lower train.learning_rate.")
    return mean
