from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy import sparse

from npr_spark.core.ranking.scorer import Scorer, Users
from npr_spark.core.ranking.top_k import BYTES_PER_SCORE, top_k


@dataclass(frozen=True)
class GivenScores(Scorer):
    """A user's vector is their scores."""

    device: torch.device
    blocks: list

    def scores(self, users, items):
        block = torch.tensor(users.vectors[:, items], device=self.device)
        self.blocks.append(block.numel())
        return block


@pytest.mark.parametrize("memory_mb", [0.01, 0.2, 128])
@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("levels", [1, 3, 10_000])
def test_blocked_lists_equal_brute_force(rng, random_likes, device, memory_mb, k, levels):
    scores = (rng.integers(levels, size=(140, 333)) - levels // 2).astype(np.float32)
    scores *= rng.choice([-1, 1], scores.shape)  # zeros of both signs are equal
    banned = random_likes(*scores.shape).toarray()
    banned[0], banned[1, 3:] = 1, 1
    excluded, scorer = sparse.csr_array(banned), GivenScores(device, [])

    lists = top_k(scorer, Users(scores, excluded), excluded, k, memory_mb)

    expected = [
        (user, rank, item, row[item])
        for user, row in enumerate(scores)
        for rank, item in enumerate(
            [i for i in np.argsort(-row, kind="stable") if not banned[user, i]][:k], 1
        )
    ]
    assert list(zip(lists.user, lists.rank, lists.item, lists.score, strict=True)) == expected
    assert max(scorer.blocks) * BYTES_PER_SCORE <= memory_mb * 2**20
