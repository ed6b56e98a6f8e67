"""Each recipe's settings. Light to import, so that a config is checked before torch loads."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DefaultSettings:
    factors: int = 128
    epochs: int = 30
    final_epochs: int = 3
    batch_size: int = 512
    learning_rate: float = 0.5
    temperature: float | None = None
    shared_negatives: int = 2048
    neighbours: int = 200
    colike_memory_mb: float = 1024
    index_from_items: int = 100_000


@dataclass(frozen=True)
class PaperSettings:
    """The values of §6.2 for the large data set."""

    factors: int = 100
    epochs: int = 20
    final_epochs: int = 2
    batch_size: int = 1024
    learning_rate: float = 1e-3
    dropout: float = 0.45
    l2: Mapping[str, float] = field(default_factory=dict)


PRESETS: dict[str, type[DefaultSettings | PaperSettings]] = {
    "default": DefaultSettings,
    "paper": PaperSettings,
}
