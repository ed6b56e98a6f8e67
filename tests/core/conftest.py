from types import SimpleNamespace

import numpy as np
import pyarrow.compute as pc
import pytest
import torch
from scipy import sparse

from npr_spark.core.arrays import indicator
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.models import Hybrid
from npr_spark.ranking.lists import Lists
from npr_spark.ranking.metrics import per_user

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def rng():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def random_likes(rng):
    def make(users, items, density=0.2):
        return sparse.csr_array((rng.random((users, items)) < density).astype(np.float32))

    return make


@pytest.fixture(scope="session")
def demo():
    """The demo's synthetic likes as matrices, with a fifth for testing, and the items' contexts."""
    likes, items = synthetic_likes(visual=256)
    contexts = Hybrid().training_data(likes, items, contexts=["geo", "topic", "visual"]).contexts
    user = np.asarray(likes["user_id"].combine_chunks().dictionary_encode().indices)
    item = np.asarray(pc.index_in(likes["item_id"], items["item_id"]))
    shape, draw = (user.max() + 1, len(items)), np.random.default_rng(0).random(len(user))
    parts = {"test": draw < 0.2, "validation": (draw >= 0.2) & (draw < 0.3), "train": draw >= 0.3}
    found = {name: indicator(user[rows], item[rows], shape) for name, rows in parts.items()}
    return SimpleNamespace(**found, likes=found["train"] + found["validation"], contexts=contexts)


@pytest.fixture(scope="session")
def ndcg():
    """A model's NDCG@20 on a matrix of test likes, for all their users or for some."""

    def measure(model, test, among=None):
        users = np.unique(test.nonzero()[0])
        users = users if among is None else np.intersect1d(users, among)
        rows = model.recommend(users, 20)
        columns = (rows[name].to_numpy() for name in ("rank", "item_id", "score"))
        lists = Lists(users.searchsorted(rows.user_id), *columns)
        return per_user(lists, test[users], 20)["ndcg"].mean()

    return measure
