import numpy as np
import pyarrow as pa
import pytest
import torch

from npr_spark.core.arrays import indicator, placed
from npr_spark.models import Hybrid, MostPopular
from npr_spark.models.attribute_lifts import fan_counts, log_lifts
from npr_spark.models.hybrid.signal import UserBatch
from npr_spark.models.versions import shards
from npr_spark.ranking.scorer import Users
from npr_spark.training.data import UserAttributes

USERS, GROUPS, ITEMS = 1200, 4, 200
QUICK = {"factors": 16, "epochs": 2, "temperature": 0.2, "shared_negatives": 128}


def held_out(model, *tables, **options):
    next(model.fit_stages(model.training_data(*tables, **options)))
    return model


def of_group(rng, group):
    """For each user, an item whose index is their group's modulo the number of groups."""
    return rng.integers(ITEMS // GROUPS, size=len(group)) * GROUPS + group


@pytest.fixture
def group():
    return np.arange(USERS) % GROUPS


@pytest.fixture
def users(rng, group):
    lists = [[f"group={own}", f"coin={rng.integers(2)}"] for own in group]
    return pa.table({"user_id": range(USERS), "attributes": lists})


@pytest.fixture
def likes(rng, group):
    """One like in each part. Half of the training likes are of any item."""
    parts = {part: of_group(rng, group) for part in ("train", "validation", "test")}
    parts["train"][: USERS // 2] = rng.integers(ITEMS, size=USERS // 2)
    return {name: indicator(np.arange(USERS), x, (USERS, ITEMS)) for name, x in parts.items()}


def test_an_attribute_that_says_nothing_has_next_to_no_lift(users, likes):
    attributes = UserAttributes.of(users.rename_columns(["user", "attributes"]), USERS)
    counts = fan_counts(attributes, [(np.arange(USERS), likes["test"])], ITEMS)
    lifts = dict(zip(attributes.values.to_pylist(), log_lifts(counts).T, strict=True))
    assert abs(lifts["coin=1"]).mean() < 0.1
    assert lifts["group=0"][::GROUPS].mean() > 1
    assert lifts["group=0"][1::GROUPS].mean() < -1


def test_attributes_help_users_with_few_likes(users, likes, ndcg):
    plain, described = (
        held_out(Hybrid(**QUICK), likes["train"], None, each, validation=likes["validation"])
        for each in (None, users)
    )
    assert ndcg(described, likes["test"]) > 1.3 * ndcg(plain, likes["test"])


@pytest.mark.parametrize("model", [Hybrid(**QUICK), MostPopular()])
def test_a_user_with_no_likes_is_served_by_their_attributes(model, users, likes, tmp_path):
    model.fit(likes["test"], users=users).save(tmp_path)
    attributes = [None, ["group=2", "never=seen"], ["never=seen"]]
    new = pa.table({"user_id": [-3, -2, -1], "attributes": attributes})
    lists = model.load(tmp_path).recommend(new, 5).groupby("user_id")
    assert lists.source.first().tolist() == ["fallback", "fold-in", "fallback"]
    assert set(lists.get_group(-2).item_id % GROUPS) == {2}


def test_a_like_fades_with_the_likes_after_it_and_a_shard_keeps_their_order():
    likes = placed(np.array([0, 0, 0, 2]), np.array([1, 4, 2, 0]), np.array([7, 3, 5, 9]), (3, 5))
    weights = UserBatch(np.empty((3, 0)), likes, torch.device("cpu"), 2).weights.toarray()
    assert weights[[0, 0, 0, 2], [4, 2, 1, 0]] == pytest.approx([1, 0.55, 0.325, 1])
    rows = shards.to_rows(pa.array("abc"), Users.from_likes(likes), {})
    assert rows["likes"].to_pylist() == [[4, 2, 1], [], [0]]
    assert shards.from_rows(rows, 5)[1].toarray()[0].tolist() == [0, 3, 2, 0, 1]


@pytest.mark.parametrize("drifting", [True, False])
def test_recency_helps_where_tastes_drift_and_costs_nothing_elsewhere(rng, group, ndcg, drifting):
    """A user's likes, latest first: a test like, two for validation, and twelve to train on."""
    former = (group + drifting * rng.integers(1, GROUPS, size=USERS)) % GROUPS
    now, before = (np.array([rng.permutation(ITEMS // GROUPS) for _ in range(USERS)]) for _ in "12")
    earlier = (before[:, :6] if drifting else now[:, 9:15]) * GROUPS + former[:, None]
    item = np.hstack([now[:, :9] * GROUPS + group[:, None], earlier])
    user, later = np.indices(item.shape)
    likes = pa.table(
        {"user_id": user.ravel(), "item_id": item.ravel(), "timestamp": -later.ravel()}
    )
    test = indicator(user[:, 0], item[:, 0], (USERS, ITEMS))
    train, validation = (likes.filter(x.ravel()) for x in (later > 2, (later > 0) & (later < 3)))
    plain, recent = (
        ndcg(held_out(Hybrid(**QUICK, recency=on), train, validation=validation), test)
        for on in (False, True)
    )
    assert recent > (1.3 if drifting else 0.9) * plain


def test_with_recency_each_users_latest_likes_are_held_out():
    user, time = np.indices((50, 10)).reshape(2, -1)
    likes = pa.table({"user_id": user, "item_id": time, "timestamp": time})
    (chunk,) = Hybrid(recency=True).training_data(likes, validation=0.2).tuples("validation")
    assert np.bincount(chunk["item"]).tolist() == [0] * 8 + [50, 50]
