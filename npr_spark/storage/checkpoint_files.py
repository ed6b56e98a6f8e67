"""Where training's checkpoints are kept."""

import re
from datetime import timedelta

from npr_spark.core.training.checkpoints import Checkpoints
from npr_spark.storage import files

FOLDER = "_checkpoints"
OURS = r"/\.?[0-9a-f]{32}-[^/]*\.safetensors(\.partial)?$"


def checkpoints(warehouse: str, key: str, every_seconds: float) -> Checkpoints:
    """`key` names the inputs and the settings."""
    start = f"{warehouse}/{FOLDER}/{key}-"
    return Checkpoints(
        lambda name: files.content(start + name),
        lambda name, content: files.write(start + name, content),
        every_seconds,
    )


def checkpoint_files(warehouse: str, older_than: timedelta = timedelta()) -> list[str]:
    found = files.older_than(f"{warehouse}/{FOLDER}", older_than)
    return [file for file in found if re.search(OURS, file)]
