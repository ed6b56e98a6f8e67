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
    recency: bool = False
    warm_start: bool = False


@dataclass(frozen=True)
class PairSettings:
    """For the recipes that train on the paper's tuples, with the values of §6.2."""

    factors: int = 100
    epochs: int = 20
    final_epochs: int = 2
    batch_size: int = 1024
    learning_rate: float = 1e-3


@dataclass(frozen=True)
class PaperSettings(PairSettings):
    dropout: float = 0.45
    """The paper's, for its large data set."""
    relu: bool = True
    l2: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class BPRSettings(PairSettings):
    epochs: int = 80
    batch_size: int = 32_768
    learning_rate: float = 0.02
    l2: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class NCFSettings(PairSettings):
    pass


@dataclass(frozen=True)
class MLPSettings(PairSettings):
    pass


Settings = DefaultSettings | PairSettings
PRESETS: dict[str, type[Settings]] = {
    "default": DefaultSettings,
    "paper": PaperSettings,
    "bpr": BPRSettings,
    "ncf": NCFSettings,
    "mlp": MLPSettings,
}
WITHOUT_ITEM_CONTEXTS = ("ncf", "mlp")
