"""What every method of finding interests gives, so that lists and evidence are made once."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from npr_spark.products.arrays import Floats, Indices, entries, row_maxima
from npr_spark.products.mentions import Mentions

MOST_EVIDENCE = 5
_LEAST_SHARE_OF_BEST = 0.05


@dataclass(frozen=True)
class Votes:
    """A sparse topic vector for each term of each user. A user's interest is their sum."""

    users: Indices
    wordings: list[str]
    vectors: sparse.csr_array

    @classmethod
    def cast(cls, mentions: Mentions, voters: Indices, vectors: sparse.csr_array) -> Self:
        """`voters` is the mention that stands behind each vector."""
        return cls(mentions.users[voters], mentions.wordings[voters].tolist(), vectors)

    def evidence(self, users: Indices, profiles: sparse.csr_array) -> list[list[str]]:
        """For each pair of a user and a topic's profile, the wordings that gave it most."""
        width = (np.concatenate([users, self.users]).max(initial=0) + 1) * profiles.shape[1]
        gifts = _apart(profiles, users, width) @ _apart(self.vectors, self.users, width).T
        pairs, voters, amounts = entries(gifts)
        order = np.lexsort((voters, -amounts))
        order = order[amounts[order] >= _LEAST_SHARE_OF_BEST * row_maxima(gifts)[pairs[order]]]
        wordings: list[dict[str, None]] = [{} for _ in users]
        for pair, voter in zip(pairs[order].tolist(), voters[order].tolist(), strict=True):
            wordings[pair][self.wordings[voter]] = None
        return [list(found)[:MOST_EVIDENCE] for found in wordings]


def _apart(vectors: sparse.csr_array, users: Indices, width: int) -> sparse.csr_array:
    """Give each user columns of their own, so that one product pairs only a user's own rows."""
    rows, columns, values = entries(vectors)
    shifted = users[rows] * vectors.shape[1] + columns
    return sparse.csr_array((values, shifted, vectors.indptr), shape=(len(users), width))


class Method(Protocol):
    @property
    def terms(self) -> list[str]:
        """The vocabulary, in the order by which mentions number it."""

    def votes(self, mentions: Mentions) -> Votes: ...

    def scores(self, interests: sparse.csr_array) -> Floats:
        """Users x topics, from the users' summed votes. Zero means unrelated."""

    def profiles(self, topics: Indices) -> sparse.csr_array:
        """The vectors whose products with an interest give these topics' scores, up to scale."""
