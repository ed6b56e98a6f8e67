"""Saving training as it goes, so that a fit that was killed need not start again."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from npr_spark.core.training.team import Team


@dataclass
class Checkpoints:
    """A recipe makes several fits, each under a name. One that was never saved is made again."""

    read: Callable[[str], bytes | None]
    write: Callable[[str, bytes], None]
    """All or nothing."""
    every_seconds: float
    saved_at: float = field(default_factory=time.monotonic)

    def latest(self, name: str, team: Team) -> dict[str, Tensor] | None:
        """None unless every member has saved the same epoch."""
        content = self.read(_file(name, team))
        state = safetensors.torch.load(content) if content else None
        epoch = int(state["epoch"]) if state else 0
        return state if team.mean(team.mean(epoch) != epoch) == 0 else None

    def offer(self, name: str, team: Team, state: Callable[[], Mapping[str, Tensor]]) -> None:
        if team.mean(time.monotonic() - self.saved_at) >= self.every_seconds:
            tensors = {key: torch.clone(value).cpu().contiguous() for key, value in state().items()}
            self.write(_file(name, team), safetensors.torch.save(tensors))
            self.saved_at = time.monotonic()


def _file(name: str, team: Team) -> str:
    return f"{name}-{team.rank}.safetensors"
