"""Saving training as it goes, so that a fit that was killed need not start again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from npr_spark.training.process_group import ProcessGroup


@dataclass
class Checkpoints:
    """A recipe makes several fits, each under a name. One that was never saved is made again."""

    read: Callable[[str], dict[str, Tensor] | None]
    write: Callable[[str, Mapping[str, Tensor]], None]
    """All or nothing."""
    every_seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def latest(self, name: str, group: ProcessGroup) -> dict[str, Tensor] | None:
        """None unless every member has saved the same epoch."""
        state = self.read(_own(name, group))
        epoch = int(state["epoch"]) if state else 0
        return state if group.mean(group.mean(epoch) != epoch) == 0 else None

    def offer(
        self, name: str, group: ProcessGroup, state: Callable[[], Mapping[str, Tensor]]
    ) -> None:
        if group.mean(time.monotonic() - self.saved_at) >= self.every_seconds:
            self.write(_own(name, group), state())
            self.saved_at = time.monotonic()


def _own(name: str, group: ProcessGroup) -> str:
    return f"{name}-{group.rank}"
