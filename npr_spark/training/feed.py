"""Getting batches to a GPU ahead of the steps that need them."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

Batch = TypeVar("Batch")
BATCHES_AHEAD = 8


def fed(batches: Iterable[Batch], device: torch.device) -> Generator[Batch, None, None]:
    """On the CPU, a thread that worked ahead would only take a core from the steps."""
    yield from batches if device.type == "cpu" else ahead(on_device(b, device) for b in batches)


def ahead(batches: Iterable[Batch]) -> Generator[Batch, None, None]:
    """The same batches, each made in another thread before it is asked for."""
    remaining = iter(batches)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, remaining, None) for _ in range(BATCHES_AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, remaining, None))
            yield batch


def on_device(batch: Any, device: torch.device) -> Any:
    """A tensor, or a dataclass of tensors. From pinned memory, a copy does not stop the host."""
    if not isinstance(batch, Tensor):
        moved = {f.name: on_device(getattr(batch, f.name), device) for f in fields(batch)}
        return replace(batch, **moved)
    if batch.device.type == device.type:
        return batch
    return batch.pin_memory().to(device, non_blocking=True)
