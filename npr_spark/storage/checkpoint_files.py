"""Where training's checkpoints are kept."""

import re
from collections.abc import Mapping
from datetime import timedelta

import torch
from torch import Tensor

from npr_spark.core.array_files import pack, unpack
from npr_spark.storage import files
from npr_spark.training.checkpoints import Checkpoints

FOLDER = "_checkpoints"
OURS = r"/\.?[0-9a-f]{32}-[^/]*\.safetensors(\.partial)?$"


def checkpoints(folder: str, key: str, every_seconds: float) -> Checkpoints:
    """Return the store for one training's checkpoints. `key` names its inputs and settings."""
    start = f"{folder}/{FOLDER}/{key}-"

    def read(name: str) -> dict[str, Tensor] | None:
        content = files.content(f"{start}{name}.safetensors")
        return {key: torch.tensor(x) for key, x in unpack(content).items()} if content else None

    def write(name: str, tensors: Mapping[str, Tensor]) -> None:
        files.write(f"{start}{name}.safetensors", pack(tensors))

    return Checkpoints(read, write, every_seconds)


def checkpoint_files(folder: str, older_than: timedelta = timedelta()) -> list[str]:
    """Return our checkpoint files under a folder that are at least this old."""
    found = files.older_than(f"{folder}/{FOLDER}", older_than)
    return [file for file in found if re.search(OURS, file)]
