"""Recall@20 and NDCG@20 against each data set's test file."""

from pathlib import Path

import numpy as np

from benchmarks import processes
from benchmarks.data_sets import DataSet
from benchmarks.measure import Rows, new_folder
from benchmarks.peers.models import PEERS
from benchmarks.peers.tuning import tuned
from npr_spark.models import Hybrid

NOISE_WIDTH = 128
LIKES_FOR_A_STEADY_MEAN = 800_000  # a smaller data set is fitted with more seeds


def lists(data: Path, output: Path) -> Rows:
    """`npr-spark run` with the minimal config, and each signal's share of the first stage."""
    for each in DataSet.all_in(data):
        config = processes.minimal_config(new_folder(output, each.folder.name), each.sources())
        cost, metrics = processes.run(config), processes.champion_metrics(config)
        yield {
            "data set": each.folder.name,
            **each.quality_of_table(processes.lists_table(config)),
            **cost.row(),
            **{name: value for name, value in metrics.items() if name.startswith("share_")},
        }


def peers(data: Path, output: Path) -> Rows:
    """Each peer is tuned on validation likes, and then fitted on all."""
    for name, peer in PEERS.items():
        for each in DataSet.all_in(data):
            if peer.suits(each):
                settings = tuned(name, each, output)
                found = each.quality_of_scores(peer.fit(each, **settings))
                yield {"data set": each.folder.name, "peer": name, **found, **settings}


def noise(data: Path, _output: Path) -> Rows:
    """The likes alone, and then with a context of random numbers."""
    for each in DataSet.all_in(data):
        shape = len(each.item_ids), NOISE_WIDTH
        seeds, ndcg = range(min(LIKES_FOR_A_STEADY_MEAN // each.likes.nnz + 1, 5)), []
        for seed in seeds:
            random = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
            for contexts in ({}, {"noise": random}):
                model = Hybrid(seed=seed).fit(each.likes, contexts=contexts)
                ndcg.append(each.quality_of_scorer(model.scorer())["ndcg"])
        without, with_noise = np.reshape(ndcg, (-1, 2)).mean(axis=0)
        yield {
            "data set": each.folder.name,
            "seeds": len(seeds),
            "without": without,
            "with noise": with_noise,
            "change": with_noise / without - 1,
        }
