"""The ranker by itself: exact, and through its index."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.data_sets import DataSet, K, brute_force
from benchmarks.measure import Rows, best_device, timed
from benchmarks.synthetic import PAPER_LARGE, like_matrix
from npr_spark.core.devices import tensors_in
from npr_spark.models.hybrid.config import HybridConfig
from npr_spark.models.hybrid.model import Hybrid
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.scorer import Factors, Users
from npr_spark.ranking.top_k import top_k

FACTORS, REPEATS = 100, 5
HUGE_CATALOG = (400_000, 2_000_000, 16_000_000)
SAMPLED_USERS = 1000


def top_k_core(_data: Path, _output: Path) -> Rows:
    """Random vectors at the paper's large shape, with likes left out. The median of five."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    from benchmarks.peers.models import legacy

    likes, rng = like_matrix(*PAPER_LARGE), np.random.default_rng(0)
    users, items = (rng.standard_normal((n, FACTORS), dtype=np.float32) for n in likes.shape)
    everyone, peer = np.arange(len(users)), AlternatingLeastSquares(FACTORS)
    peer.user_factors, peer.item_factors = users, items
    scorer = Factors(torch.from_numpy(items)).to(best_device())
    rankers = {
        "implicit": partial(peer.recommend, everyone, legacy(likes), K),
        "npr-spark": partial(top_k, scorer, Users(users, likes), likes, K),
    }
    with threadpool_limits(1, "blas"):  # faster for implicit. PyTorch has a BLAS of its own.
        times = [[timed(ranker)[1] for ranker in rankers.values()] for _ in range(REPEATS)]
    theirs, ours = np.median(times, axis=0)
    lists, exact = (
        rankers["npr-spark"](),
        brute_force(lambda u: users[u] @ items.T, everyone, likes),
    )
    yield {
        "implicit seconds": theirs,
        "npr-spark seconds": ours,
        "ratio": theirs / ours,
        "entries unlike brute force": int((lists.item != exact.item).sum()),
        "largest score difference": float(abs(lists.score - exact.score).max()),
    }


def index(data: Path, _output: Path) -> Rows:
    """The share of the exact lists that the index's lists hold, on real likes and on 2M items."""
    exact = HybridConfig(index_from_items=2**62)
    short = replace(exact, temperature=0.15, epochs=4, final_epochs=1)
    catalogs = {
        "gowalla": (DataSet.load(data / "gowalla").likes, exact),
        "synthetic": (like_matrix(*HUGE_CATALOG), short),
    }
    for name, (likes, settings) in catalogs.items():
        scorer = Hybrid(settings).fit(likes).scorer()
        indexed, building = timed(scorer.indexed)
        sample = likes[np.random.default_rng(0).permutation(likes.shape[0])[:SAMPLED_USERS]]
        top_k(indexed, Users.from_likes(sample[:1]), sample[:1], K)  # opens the index
        (whole, slow), (near, fast) = (
            timed(partial(top_k, each, Users.from_likes(sample), sample, K))
            for each in (scorer, indexed)
        )
        yield {
            "likes": name,
            "items": likes.shape[1],
            "recall": _overlap(whole, near, likes.shape[1]),
            "exact ms a user": 1000 * slow / SAMPLED_USERS,
            "indexed ms a user": 1000 * fast / SAMPLED_USERS,
            "build seconds": building,
            "index MB": indexed.index.nbytes / 1e6,
            "item side MB": sum(t.nbytes for t in [indexed.index, *tensors_in(indexed)]) / 1e6,
        }


def _overlap(exact: Lists, other: Lists, items: int) -> float:
    return float(np.isin(*(lists.user * items + lists.item for lists in (exact, other))).mean())
