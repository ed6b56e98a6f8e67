"""The description of a stored model."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from npr_spark.errors import DataError

FORMAT_VERSION, OLDEST_FORMAT = 4, 3
FILE = "manifest.json"
ITEM_SIDE = "item_side"
ITEMS_FILE = "items.parquet"  # in ITEM_SIDE
NETWORK_FILE = "image_network.json"  # beside the contexts: what made the visual vectors
HELD_OUT = "held_out"  # the checkpoint that has seen only the training likes


@dataclass(frozen=True)
class Manifest:
    """The sizes, types and format of a stored model."""

    buckets: int
    users: int
    items: int
    user_id_type: str
    """`int64` or `string`, like `item_id_type`."""
    item_id_type: str
    k: int
    """The length of a list, unless the caller asks for another."""
    likes_stamp: str
    """Identifies the state of the `likes` table that the model has seen."""
    contexts: dict[str, int] = field(default_factory=dict)
    """The width of each item context, in the model's order."""
    attributes: bool = False
    format_version: int = FORMAT_VERSION

    def save(self, folder: Path) -> None:
        """Write it into a model's folder."""
        (folder / FILE).write_text(json.dumps(asdict(self), indent=2))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a model's manifest, or raise `DataError` if its format cannot be opened."""
        fields = json.loads((folder / FILE).read_text())
        found = fields["format_version"]
        if not OLDEST_FORMAT <= found <= FORMAT_VERSION:
            advice = "Upgrade npr-spark." if found > FORMAT_VERSION else "Run train."
            readable = f"{OLDEST_FORMAT} to {FORMAT_VERSION}"
            raise DataError(
                f"this model has format {found}, and this release reads {readable}. {advice}"
            )
        return cls(**fields)
