"""What the ranker needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
import torch
from scipy import sparse

from npr_spark.core.arrays import Array


@dataclass(frozen=True)
class Users:
    """A batch of users: the vectors that a recipe gives them, and their likes.

    A like's value is its place among the user's, counting back from the latest.
    """

    vectors: Array
    likes: sparse.csr_array

    @classmethod
    def from_likes(cls, likes: sparse.csr_array) -> Self:
        return cls(np.empty((likes.shape[0], 0), dtype=np.float32), likes)

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | Array) -> "Users":
        return Users(self.vectors[rows], self.likes[rows])


@dataclass(frozen=True)
class Scorer(ABC):
    """The item side of a trained model. Its fields are tensors, which is all that gets stored."""

    kind: ClassVar[str]
    """Its name in a stored model."""

    bytes_per_score: ClassVar[int] = 5
    """A float32, and its share of the temporaries that `scores` makes."""

    shortlist: ClassVar[int] = 0
    """If it has a second stage, the least number of a user's best items that `rescore` gets."""

    pools_likes: ClassVar[bool] = False
    """Whether it can score a user whom it was not trained on."""

    remainder: ClassVar[str | None] = None
    """The name of whatever makes a score differ from the sum of its `parts`."""

    @abstractmethod
    def scores(self, users: Users, items: slice, out: torch.Tensor) -> None:
        """Fill a float32 matrix that has a row for each user and a column for each item."""

    def propose(self, users: Users, count: int) -> tuple[Array, Array] | None:
        """If it has an index: distinct items that should hold each user's best, and their scores.

        An item of -1 is no item.
        """
        return None

    def rescore(self, users: Users, items: Array, scores: Array) -> Array:
        """The final scores of each user's shortlist, which is best first."""
        return scores

    def parts(
        self, users: Users, items: Array, contexts: Mapping[str, int]
    ) -> dict[str, torch.Tensor]:
        """Each block's part of the scores of a few distinct items a user.

        `contexts` has the width of each context that it was trained with.
        """
        raise NotImplementedError

    def item_vectors(self, items: Array) -> torch.Tensor:
        """Rows whose cosine says how alike it finds two items."""
        raise NotImplementedError

    def with_items(self, contexts: list[torch.Tensor], like_counts: torch.Tensor) -> Self:
        """With further items, from a matrix of rows for each context that it was trained with."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        return next(iter(self.tensors().values())).device

    def tensors(self) -> dict[str, torch.Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: value.to(device) for name, value in self.tensors().items()})


def block_products(
    queries: torch.Tensor, rows: torch.Tensor, contexts: Mapping[str, int]
) -> dict[str, torch.Tensor]:
    """Each user's query times their items' rows, by block: latent, and then the contexts."""
    widths = {"latent": queries.shape[1] - sum(contexts.values()), **contexts}
    blocks = (queries[:, None] * rows).split(list(widths.values()), dim=2)
    return {name: block.sum(dim=2) for name, block in zip(widths, blocks, strict=True)}
