"""Two real processes, joined by Gloo on loopback. One has twice the other's users."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from fits import demo_data, ndcg, training_data
from torch import distributed

from npr_spark.models.recipes.choice import recipe_for
from npr_spark.models.recipes.presets import (
    BPRSettings,
    DefaultSettings,
    NCFSettings,
    PaperSettings,
)
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup

BUCKETS = 3
SECOND_MEMBERS_USERS = slice(1, None, BUCKETS)
RECIPES = {
    "default": DefaultSettings(factors=32, epochs=3, shared_negatives=256),
    "paper": PaperSettings(factors=16, epochs=4, learning_rate=0.01),
    "bpr": BPRSettings(factors=16, epochs=4),
    "ncf": NCFSettings(factors=8, epochs=1, learning_rate=0.01, batch_size=4096),
}


def outcome(name, group):
    demo = demo_data()
    contexts = {"visual": demo.contexts["visual"]}
    data = training_data(demo.likes, contexts, pairs=name != "default", buckets=BUCKETS)
    recipe = recipe_for(data, RECIPES[name], 0, torch.device("cpu"), group)
    recipe.fit_held_out(lambda _: None)
    model = recipe.trainee.model if name == "default" else recipe.model
    return model.state_dict(), float(ndcg(recipe, demo.likes, among=SECOND_MEMBERS_USERS))


@pytest.fixture(scope="module")
def members(tmp_path_factory):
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
    return [torch.load(folder / f"{rank}.pt") for rank in "01"]


@pytest.mark.parametrize("name", RECIPES)
def test_members_end_with_one_item_side_that_is_about_as_good_as_one_process(members, name):
    (first, _), (second, quality) = (member[name] for member in members)
    shared = first.keys() - {"user_table"}
    assert all(first[key].equal(second[key]) for key in shared)
    assert quality > 0.85 * outcome(name, SINGLE_PROCESS)[1]


def test_a_member_holds_rows_for_its_share_of_the_users():
    users, group = np.arange(1000), ProcessGroup(1, 4)
    rows = group.user_rows(users[users % 20 % 4 == 1], buckets=20)
    assert sorted(rows) == list(range(group.user_row_count(1000, buckets=20))) == list(range(250))


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), sys.argv[2]
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save(
        {name: outcome(name, ProcessGroup(rank, 2)) for name in RECIPES}, f"{folder}/{rank}.pt"
    )
    distributed.destroy_process_group()
