"""Saving training as it goes, so that a fit that was killed need not start again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from npr_spark.training.process_group import ProcessGroup


@dataclass
class Checkpoints:
    """Reads and writes the state of each of a model's fits, by name."""

    read: Callable[[str], dict[str, Tensor] | None]
    write: Callable[[str, Mapping[str, Tensor]], None]
    """All or nothing."""
    every_seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def latest(self, name: str, group: ProcessGroup) -> dict[str, Tensor] | None:
        """Return a fit's saved state, or None unless every process has saved the same epoch."""
        state = self.read(_own(name, group))
        epoch = int(state["epoch"]) if state else 0
        differs = group.mean(epoch) != epoch
        return None if group.mean(differs) else state

    def offer(
        self, name: str, group: ProcessGroup, state: Callable[[], Mapping[str, Tensor]]
    ) -> None:
        """Save a fit's state, if the last save was long enough ago."""
        if group.mean(time.monotonic() - self.saved_at) >= self.every_seconds:
            self.write(_own(name, group), state())
            self.saved_at = time.monotonic()


def _own(name: str, group: ProcessGroup) -> str:
    return f"{name}-{group.rank}"
