"""What every method of finding interests gives, so that lists and evidence are made once."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from npr_spark.products.matrices import Floats, Indices, entries, row_maxima
from npr_spark.products.mentions import Mentions

_MAX_EVIDENCE = 5
_MIN_SHARE_OF_BEST = 0.05


@dataclass(frozen=True)
class Votes:
    """A sparse topic vector for each term of each user. A user's interest is their sum."""

    users: Indices
    spellings: list[str]
    vectors: sparse.csr_array

    @classmethod
    def cast(cls, mentions: Mentions, voters: Indices, vectors: sparse.csr_array) -> Self:
        """Return votes, given the number of the mention behind each vector."""
        return cls(mentions.users[voters], mentions.spellings[voters].tolist(), vectors)

    def evidence(self, users: Indices, profiles: sparse.csr_array) -> list[list[str]]:
        """Return, for each pair of a user and a topic's profile, the words that gave it most."""
        width = (np.concatenate([users, self.users]).max(initial=0) + 1) * profiles.shape[1]
        voted = _block_by_user(self.vectors, self.users, width)
        given = _block_by_user(profiles, users, width) @ voted.T
        pairs, voters, amounts = entries(given)
        order = np.lexsort((voters, -amounts))
        order = order[amounts[order] >= _MIN_SHARE_OF_BEST * row_maxima(given)[pairs[order]]]
        spellings: list[dict[str, None]] = [{} for _ in users]
        for pair, voter in zip(pairs[order].tolist(), voters[order].tolist(), strict=True):
            spellings[pair][self.spellings[voter]] = None
        return [list(found)[:_MAX_EVIDENCE] for found in spellings]


def _block_by_user(vectors: sparse.csr_array, users: Indices, width: int) -> sparse.csr_array:
    """Give each user columns of their own, so that one product pairs only a user's own rows."""
    rows, columns, values = entries(vectors)
    shifted = users[rows] * vectors.shape[1] + columns
    return sparse.csr_array((values, shifted, vectors.indptr), shape=(len(users), width))


class Method(Protocol):
    """Scores topics from the terms of users' photos."""

    @property
    def terms(self) -> list[str]:
        """The vocabulary, in the order by which mentions number it."""

    def votes(self, mentions: Mentions) -> Votes:
        """Return the topic vector of each term of each user."""

    def scores(self, interests: sparse.csr_array) -> Floats:
        """Return users x topics, from the users' summed votes. Zero means unrelated."""

    def profiles(self, topics: Indices) -> sparse.csr_array:
        """Return the vectors whose products with an interest rank these topics."""
