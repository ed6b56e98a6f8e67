"""One user's likes and lists, as `show` and the report present them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Id = str | int
MOST_TAGS = 6


@dataclass(frozen=True)
class ItemView:
    id: Id
    title: str | None = None
    tags: Sequence[str] | None = None
    image: str | None = None

    @property
    def caption(self) -> str:
        return self.title or ", ".join((self.tags or [])[:MOST_TAGS])


@dataclass(frozen=True)
class ListedImage:
    rank: int
    item_id: Id
    score: float
    added: Mapping[str, float] = field(default_factory=dict)
    """By block: how much it raised the score above that of the user's average item."""
    nearest_like: Id | None = None

    def largest(self, count: int) -> list[tuple[str, float]]:
        return sorted(self.added.items(), key=lambda block: -abs(block[1]))[:count]


@dataclass(frozen=True)
class UserView:
    user_id: Id
    source: str
    likes: Sequence[Id]
    """Those that the model knows of."""
    images: Sequence[ListedImage]
