"""Choosing a device, and moving tensors to it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

import torch

from npr_spark.errors import SetupError


def chosen_device(name: str) -> torch.device:
    """Return the device that a setting names, or raise `SetupError` if it is not there."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(
            f"the device is set to {name}, but PyTorch finds no such GPU. Check its driver with "
            "nvidia-smi, or change train.device or recommend.device."
        )
    return device


def to_device(value: Any, device: torch.device, *, pinned: bool = False) -> Any:
    """Return a tensor, or a dataclass or dict that holds some, on a device.

    A copy from pinned memory does not stop the host.
    """
    if isinstance(value, torch.Tensor):
        if pinned and value.device.type != device.type:
            return value.pin_memory().to(device, non_blocking=True)
        return value.to(device)
    moved = {name: to_device(x, device, pinned=pinned) for name, x in _members(value).items()}
    if not moved:
        return value
    return moved if isinstance(value, dict) else replace(value, **moved)


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    """Yield the tensors that a dataclass or dict holds, at any depth."""
    if isinstance(value, torch.Tensor):
        yield value
    for member in _members(value).values():
        yield from tensors_in(member)


def _members(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value if isinstance(value, dict) else {}
