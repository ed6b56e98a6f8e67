from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy import sparse

from npr_spark.ranking.scorer import Scorer, Users
from npr_spark.ranking.top_k import top_k


@dataclass(frozen=True)
class GivenScores(Scorer):
    """A user's vector is their scores."""

    on: torch.Tensor
    blocks: list

    def scores(self, users, items, out):
        out.copy_(torch.tensor(users.vectors[:, items]))
        self.blocks.append(out.numel())


@dataclass(frozen=True)
class Reversing(GivenScores):
    """Its second stage turns the shortlist round."""

    shortlist = 6

    def rescore(self, users, items, scores):
        return -scores


@dataclass(frozen=True)
class ProposingTheFirstTen(GivenScores):
    def propose(self, users, count):
        return np.tile([*range(10), -1], (len(users), 1)), users.vectors[:, :11]


def ranked(kind, scores, banned, k):
    excluded = sparse.csr_array(np.array(banned, dtype=np.float32))
    users = Users(np.array(scores, dtype=np.float32), excluded)
    lists = top_k(kind(torch.empty(0), []), users, excluded, k)
    return [lists.item[lists.user == user].tolist() for user in range(len(scores))]


def test_a_second_stage_orders_the_shortlist_and_nothing_below_it():
    banned = [[0] * 19 + [1], [1] * 18 + [0, 0]]
    assert ranked(Reversing, [range(20)] * 2, banned, 3) == [[13, 14, 15], [18, 19]]


def test_a_user_whose_proposals_run_out_is_scored_whole():
    banned = [[1] * 8 + [0] * 12, [0] * 9 + [1] + [0] * 10, [0] * 20]
    lists = ranked(ProposingTheFirstTen, [range(20)] * 3, banned, 3)
    assert lists == [[19, 18, 17], [8, 7, 6], [9, 8, 7]]


@pytest.mark.parametrize("memory_mb", [0.1, 0.3, 128])
@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("levels", [1, 3, 10_000])
def test_blocked_lists_equal_brute_force(rng, random_likes, device, memory_mb, k, levels):
    scores = (rng.integers(levels, size=(140, 333)) - levels // 2).astype(np.float32)
    scores *= rng.choice([-1, 1], scores.shape)  # zeros of both signs are equal
    banned = random_likes(*scores.shape).toarray()
    banned[0], banned[1, 3:] = 1, 1
    excluded, scorer = sparse.csr_array(banned), GivenScores(torch.empty(0, device=device), [])

    lists = top_k(scorer, Users(scores, excluded), excluded, k, memory_mb)

    expected = [
        (user, rank, item, row[item])
        for user, row in enumerate(scores)
        for rank, item in enumerate(
            [i for i in np.argsort(-row, kind="stable") if not banned[user, i]][:k], 1
        )
    ]
    assert list(zip(lists.user, lists.rank, lists.item, lists.score, strict=True)) == expected
    assert max(scorer.blocks) * scorer.bytes_per_score <= memory_mb * 2**20
