"""Saving training as it goes, so that a fit that was killed need not start again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from npr_spark.training.team import Team


@dataclass
class Checkpoints:
    """A recipe makes several fits, each under a name. One that was never saved is made again."""

    read: Callable[[str], dict[str, Tensor] | None]
    write: Callable[[str, dict[str, Tensor]], None]
    """All or nothing."""
    every_seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def latest(self, name: str, team: Team) -> dict[str, Tensor] | None:
        """None unless every member has saved the same epoch."""
        state = self.read(_own(name, team))
        epoch = int(state["epoch"]) if state else 0
        return state if team.mean(team.mean(epoch) != epoch) == 0 else None

    def offer(self, name: str, team: Team, state: Callable[[], Mapping[str, Tensor]]) -> None:
        if team.mean(time.monotonic() - self.saved_at) >= self.every_seconds:
            tensors = {key: torch.clone(value).cpu().contiguous() for key, value in state().items()}
            self.write(_own(name, team), tensors)
            self.saved_at = time.monotonic()


def _own(name: str, team: Team) -> str:
    return f"{name}-{team.rank}"
