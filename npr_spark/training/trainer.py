"""The training loop of every model."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from npr_spark.core.devices import to_device
from npr_spark.errors import DivergedError
from npr_spark.training.checkpoints import Checkpoints
from npr_spark.training.optimisers import RowOptimiser
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup

Model = TypeVar("Model", bound=nn.Module)
Batch = TypeVar("Batch")
Report = Callable[[dict[str, float]], None]
"""Takes the metrics of each epoch."""
BATCHES_AHEAD = 8

log = logging.getLogger(__name__)


def no_report(metrics: dict[str, float]) -> None:
    """Ignore an epoch's metrics."""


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


@dataclass
class _Progress:
    """With the model and the optimiser, all that a fit needs to go on."""

    model: nn.Module
    optimiser: RowOptimiser
    epoch: int = 0
    stale: int = 0
    best_loss: float = math.inf
    best_state: dict[str, Tensor] = field(default_factory=dict)

    def tensors(self) -> dict[str, Tensor]:
        optimiser = self.optimiser
        numbers = [self.stale, self.best_loss, optimiser.steps, optimiser.learning_rate]
        return {
            "epoch": torch.tensor(self.epoch),
            "numbers": torch.tensor(numbers, dtype=torch.float64),
            **self._live(),
            **{f"best.{name}": value for name, value in self.best_state.items()},
        }

    def restore(self, saved: dict[str, Tensor]) -> None:
        stale, self.best_loss, steps, self.optimiser.learning_rate = saved["numbers"].tolist()
        self.epoch, self.stale, self.optimiser.steps = int(saved["epoch"]), int(stale), int(steps)
        for name, value in self._live().items():
            value.copy_(saved[name])
        self.best_state = {
            n.removeprefix("best."): x for n, x in saved.items() if n.startswith("best.")
        }

    def _live(self) -> dict[str, Tensor]:
        moments = (value for state in self.optimiser.state for value in state)
        return {f"model.{name}": value for name, value in self.model.state_dict().items()} | {
            f"optimiser.{n}": value for n, value in enumerate(moments)
        }


def fit(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Callable[[], Iterable[Batch]],
    *,
    epochs: int,
    report: Report = no_report,
    stopping: EarlyStopping | None = None,
    decay: float = 1.0,
    group: ProcessGroup = SINGLE_PROCESS,
    checkpoints: Checkpoints | None = None,
    name: str = "fit",
) -> None:
    """Train in place. With `stopping`, the model is left as it was after its best epoch.

    Each epoch multiplies the learning rate by `decay`. A fit resumes from its name's checkpoint.
    """
    progress = _Progress(model, optimiser)
    if checkpoints and (saved := checkpoints.latest(name, group)):
        progress.restore(saved)
        model.eval()
        log.info("%s resumes after epoch %d", name, progress.epoch)
    while progress.epoch < epochs and not (stopping and progress.stale >= stopping.patience):
        started = time.perf_counter()
        metrics = {"learning_rate": optimiser.learning_rate}
        metrics["loss"] = _epoch(model, loss, optimiser, batches(), group)
        optimiser.learning_rate *= decay
        if stopping:
            metrics["validation_loss"] = current = stopping.validation_loss()
            best = progress.best_loss
            if current < best - stopping.least_gain or best >= stopping.starts_below:
                progress.stale = 0
            else:
                progress.stale += 1
                optimiser.learning_rate *= stopping.cut
            if current < best:
                progress.best_loss = current
                progress.best_state = {n: x.clone() for n, x in model.state_dict().items()}
        progress.epoch += 1
        if checkpoints:
            checkpoints.offer(name, group, progress.tensors)
        report(metrics | {"seconds": time.perf_counter() - started})
    if progress.best_state:
        model.load_state_dict(progress.best_state)


def _epoch(
    model: Model,
    loss: Callable[[Model, Batch], Tensor],
    optimiser: RowOptimiser,
    batches: Iterable[Batch],
    group: ProcessGroup,
) -> float:
    model.train()
    device = next(model.parameters()).device
    total, steps = torch.zeros((), device=device), 0  # summed on the device, and read once
    for batch in group.in_step(on_device(batches, device)):
        if batch is not None:
            with torch.autocast("cuda", torch.bfloat16, enabled=_has_bfloat16(device)):
                value = loss(model, batch)
            value.backward()
            total, steps = total + value.detach(), steps + 1
        group.share_gradients(model)
        optimiser.step()
    model.eval()
    mean = group.mean(float(total)) / max(group.mean(steps), 1e-9)
    if not math.isfinite(mean):
        raise DivergedError("training diverged: the loss is not finite. Lower train.learning_rate.")
    return mean


def on_device(batches: Iterable[Batch], device: torch.device) -> Iterable[Batch]:
    """Return the batches on a device. On the CPU, prefetching would only take a core."""
    if device.type == "cpu":
        return batches
    return prefetch(to_device(batch, device, pinned=True) for batch in batches)


def prefetch(batches: Iterable[Batch]) -> Generator[Batch, None, None]:
    """Yield the same batches, each made in another thread before it is asked for."""
    remaining = iter(batches)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, remaining, None) for _ in range(BATCHES_AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, remaining, None))
            yield batch


@cache
def _has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
