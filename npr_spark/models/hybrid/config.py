"""The hybrid's settings. They are apart from the model so that a config loads without PyTorch."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, get_args

from npr_spark.extras import import_class
from npr_spark.features import ContextName
from npr_spark.models.configs import POSITIVE, ModelConfig


@dataclass(frozen=True)
class HybridConfig(ModelConfig):
    """The settings of `Hybrid`."""

    item_contexts = get_args(ContextName)
    search_space = {
        "factors": [64, 128, 256],
        "learning_rate": [0.25, 1.0],
        "neighbours": [50, 200],
    }

    factors: int = field(default=128, metadata=POSITIVE)
    """The width of the latent vectors."""
    epochs: int = field(default=30, metadata=POSITIVE)
    """The most passes over the training likes. Validation usually stops sooner."""
    final_epochs: int = field(default=3, metadata=POSITIVE)
    """Further passes over all the likes, before the model is registered."""
    batch_size: int = field(default=512, metadata=POSITIVE)
    """A step's users on each worker."""
    learning_rate: float = field(default=0.5, metadata=POSITIVE)
    """For Adagrad."""
    temperature: float | None = field(default=None, metadata=POSITIVE)
    """Of the softmax. By default, chosen on the validation likes."""
    shared_negatives: int = field(default=2048, metadata=POSITIVE)
    """Random items that a batch's likes are ranked against."""
    neighbours: int = field(default=200, metadata=POSITIVE)
    """Neighbours that item-kNN keeps for each item."""
    colike_memory_mb: float = field(default=1024, metadata=POSITIVE)
    """The most that the neighbours may take. A large catalog keeps fewer for each item."""
    index_from_items: int = field(default=100_000, metadata={"ge": 1000})
    """A catalog of this many items or more gets an index, and is not scored whole."""
    recency: bool = False
    """Let a user's latest likes count for more. `sample` then holds out each user's latest."""
    warm_start: bool = False
    """Start from the champion, where its split, contexts and factors are the same."""
    extra_signals: list[str] = field(default_factory=list)
    """Import paths of your own signals, as in `[my_package.Trend]`."""

    def __post_init__(self) -> None:
        self.extra_signal_classes()  # so that a bad path is refused early

    def extra_signal_classes(self) -> list[Any]:
        """Return the classes that `extra_signals` names."""
        base = "npr_spark.models.hybrid.signal.Signal"
        return [import_class(path, resolve_name(base)) for path in self.extra_signals]
