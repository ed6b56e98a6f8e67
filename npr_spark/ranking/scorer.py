"""What the ranker needs from a model, and the two simplest scorers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from npr_spark.core.arrays import Array
from npr_spark.core.devices import tensors_in, to_device


@dataclass(frozen=True)
class Users:
    """A batch of users: the vectors that a model gives them, and their likes.

    A like's value is its place among the user's, counting back from the latest.
    """

    vectors: Array
    likes: sparse.csr_array

    @classmethod
    def from_likes(cls, likes: sparse.csr_array) -> Self:
        """Return users who have no vectors."""
        return cls(np.empty((likes.shape[0], 0), dtype=np.float32), likes)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | Array) -> "Users":
        return Users(self.vectors[rows], self.likes[rows])


@dataclass(frozen=True)
class Scorer(ABC):
    """What a model has learned of the items. Its fields are stored as `save_fields` describes.

    Only `scores` is required. Where a method takes an array of `items`, that has a row of distinct
    item indices for each user, padded with -1.
    """

    bytes_per_score: ClassVar[int] = 5
    """A float32, and its share of the temporaries that `scores` makes."""

    folds_in: ClassVar[bool] = False
    """Whether it can score a user whom it was not trained on, from their likes."""

    remainder: ClassVar[str | None] = "model"
    """The reason for whatever makes a score differ from the sum of its `parts`, if anything."""

    @abstractmethod
    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        """Fill `out`, a float32 matrix of users × items."""

    @property
    def shortlist(self) -> int:
        """The least number of a user's best items that `rescore` gets, or 0 if it gets none."""
        return 0

    def propose(self, users: Users, count: int) -> tuple[Array, Array] | None:
        """Return candidate `items` and their scores, or None to have the whole catalog scored."""
        return None

    def rescore(self, users: Users, items: Array, scores: Array) -> Array:
        """Return the final scores of each user's shortlist, which is best first."""
        return scores

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        """Return each reason's part of the scores, as users × items."""
        return {}

    def item_vectors(self, items: Array) -> Tensor | None:
        """Return a row for each of a list of items, whose cosines say how alike they are."""
        return None

    def with_items(self, contexts: Mapping[str, Tensor], like_counts: Tensor) -> Self:
        """Return the scorer with further items. A model that uses contexts implements this."""
        raise NotImplementedError(f"{type(self).__name__} cannot place new items")

    @property
    def device(self) -> torch.device:
        return next((each.device for each in tensors_in(self)), torch.device("cpu"))

    def to(self, device: torch.device) -> Self:
        """Return the scorer on a device."""
        return to_device(self, device)

    def is_finite(self) -> bool:
        """Return whether every weight is a finite number."""
        return all(bool(each.isfinite().all()) for each in tensors_in(self))


@dataclass(frozen=True)
class Factors(Scorer):
    """Matrix factorisation: a score is a user's vector times an item's."""

    remainder = None

    vectors: Tensor

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        torch.mm(out.new_tensor(users.vectors), self.vectors[items].T, out=out)

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        return block_products(self.vectors.new_tensor(users.vectors), self.vectors[items], {})

    def item_vectors(self, items: Array) -> Tensor:
        return self.vectors[items]


@dataclass(frozen=True)
class Popularity(Scorer):
    """An item's number of likes: the baseline, and the list for a user with no likes."""

    folds_in = True
    remainder = None

    like_counts: Tensor

    def scores(self, users: Users, items: slice, out: Tensor) -> None:
        out.copy_(self.like_counts[items].float())

    def parts(self, users: Users, items: Array) -> dict[str, Tensor]:
        return {"popularity": self.like_counts[items].float()}


def block_products(queries: Tensor, rows: Tensor, contexts: Mapping[str, int]) -> dict[str, Tensor]:
    """Return each user's query times their items' rows, by block: latent, then the contexts."""
    widths = {"latent": queries.shape[1] - sum(contexts.values()), **contexts}
    blocks = (queries[:, None] * rows).split(list(widths.values()), dim=2)
    return {name: block.sum(dim=2) for name, block in zip(widths, blocks, strict=True)}
