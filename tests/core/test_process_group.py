"""Two real processes, joined by Gloo on loopback. One has twice the other's users."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import distributed

from npr_spark.core.arrays import indicator
from npr_spark.models import in_memory, model_class
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup

BUCKETS = 3
RECIPES = {
    "default": {"factors": 16, "epochs": 3, "shared_negatives": 128},
    "paper": {"factors": 16, "epochs": 4, "learning_rate": 0.02},
    "bpr": {"factors": 16, "epochs": 6, "learning_rate": 0.1},
    "ncf": {"factors": 8, "epochs": 3, "learning_rate": 0.02},
}


def planted():
    """Return likes, test likes and a context. Six groups of users like their group's items."""
    rng, (user, item) = np.random.default_rng(0), np.indices((300, 180))
    draw = np.where(user % 6 == item % 6, rng.random(user.shape), 1)
    likes, test = (indicator(*x.nonzero(), x.shape) for x in (draw < 0.4, abs(draw - 0.5) < 0.1))
    return likes, test, np.eye(6)[item[0] % 6] + rng.normal(0, 0.5, (180, 6))


def held_out(name, group):
    likes, _, visual = planted()
    model = model_class(name)(device="cpu", **RECIPES[name])
    contexts = {"visual": visual} if model.config.item_contexts else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_memory, "LIKES_PER_BUCKET", likes.nnz // BUCKETS + 1)
        data = model.training_data(likes, contexts=contexts, draws_per_like=2, negatives=2)
    assert data.buckets == BUCKETS
    next(model.fit_stages(data, group=group))
    return model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds each process's network and saved model, by recipe and rank."""
    folder = tmp_path_factory.mktemp("group")
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen([sys.executable, __file__, rank, folder], env=environment) for rank in "01"
    ]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return folder


@pytest.mark.parametrize("name", RECIPES)
def test_both_end_with_one_item_side_that_is_about_as_good_as_one_process(folder, ndcg, name):
    first, second = (torch.load(folder / f"{name}-{rank}.pt") for rank in "01")
    assert all(first[key].equal(second[key]) for key in first.keys() - {"user_table"})
    shared = model_class(name).load(folder / f"{name}-1")
    alone = held_out(name, SINGLE_PROCESS)
    users, test = shared.snapshot()[1]["user_id"], planted()[1]
    assert ndcg(shared, test, users) > 0.85 * ndcg(alone, test, users) > 0.2


def test_a_process_holds_rows_for_its_share_of_the_users():
    users, group = np.arange(1000), ProcessGroup(1, 4)
    rows = group.user_rows(users[users % 20 % 4 == 1], buckets=20)
    assert sorted(rows) == list(range(group.user_row_count(1000, buckets=20))) == list(range(250))


if __name__ == "__main__":
    rank, output = int(sys.argv[1]), sys.argv[2]
    distributed.init_process_group("gloo", f"file://{output}/store", rank=rank, world_size=2)
    for name in RECIPES:
        model = held_out(name, ProcessGroup(rank, 2))
        network = model.state.network if name == "default" else model.network
        torch.save(network.state_dict(), f"{output}/{name}-{rank}.pt")
        model.save(f"{output}/{name}-{rank}")
    distributed.destroy_process_group()
