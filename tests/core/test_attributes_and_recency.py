from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from fits import ndcg, training_data
from scipy import sparse

from npr_spark.core.arrays import indicator, placed
from npr_spark.models.attributes import AttributeLifts, UserAttributes, fan_counts, log_lifts
from npr_spark.models.popularity import Popularity
from npr_spark.models.recency import weighed_by_recency
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.recipes.presets import DefaultSettings
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.ranking.scorer import Users
from npr_spark.training.data import TrainingData

USERS, GROUPS, ITEMS = 1200, 4, 200
QUICK = DefaultSettings(factors=16, epochs=2, temperature=0.2, shared_negatives=128)
VALUES = pa.array([*(f"group={n}" for n in range(GROUPS)), "coin=heads"])


def fit(data, settings=QUICK):
    recipe = DefaultRecipe(data, settings, 0, torch.device("cpu"))
    recipe.fit_held_out(lambda _: None)
    return recipe


def of_group(rng, group):
    """For each user, an item whose index is their group's modulo the number of groups."""
    return rng.integers(ITEMS // GROUPS, size=len(group)) * GROUPS + group


@pytest.fixture
def group():
    return np.arange(USERS) % GROUPS


@pytest.fixture
def attributes(rng, group):
    held = np.column_stack([np.eye(GROUPS)[group], rng.random(USERS) < 0.5])
    return UserAttributes(VALUES, sparse.csr_array(held.astype(np.float32)))


@pytest.fixture
def likes(rng, group):
    """One like in each part. Half of the training likes are of any item."""
    parts = {part: of_group(rng, group) for part in ("train", "validation", "test")}
    parts["train"][: USERS // 2] = rng.integers(ITEMS, size=USERS // 2)
    likes = {name: indicator(np.arange(USERS), x, (USERS, ITEMS)) for name, x in parts.items()}
    return likes | {"final": likes["train"]}


def test_an_attribute_that_says_nothing_has_next_to_no_lift(attributes, likes):
    lifts = log_lifts(fan_counts(attributes, [(np.arange(USERS), likes["test"])], ITEMS))
    assert abs(lifts[:, -1]).mean() < 0.1
    assert lifts[::GROUPS, 0].mean() > 1
    assert lifts[1::GROUPS, 0].mean() < -1


def test_attributes_help_users_with_few_likes(attributes, likes):
    data = training_data(likes, {})
    assert ndcg(fit(replace(data, attributes=attributes)), likes) > 1.3 * ndcg(fit(data), likes)


def test_a_user_with_no_likes_is_served_by_their_attributes(attributes, likes, tmp_path):
    counts = fan_counts(attributes, [(np.arange(USERS), likes["test"])], ITEMS)
    lifts = AttributeLifts(VALUES, torch.from_numpy(log_lifts(counts)))
    popularity = Popularity(torch.from_numpy(counts[:, -1]))
    scorer = fit(training_data(likes, {})).scorer()
    ItemSide(pa.array(range(ITEMS)), scorer, popularity, lifts).save(tmp_path / "items")
    rows = pa.table(
        {
            "vector": pa.nulls(3, pa.list_(pa.float32())),
            "likes": pa.nulls(3, pa.list_(pa.int32())),
            "attributes": [None, ["group=2", "never=seen"], ["never=seen"]],
        }
    )
    lists = ItemSide.load(tmp_path / "items").recommend(rows, 5).to_pandas().groupby("row")
    assert lists.source.first().tolist() == ["fallback", "fold-in", "fallback"]
    assert set(lists.get_group(1).item_id % GROUPS) == {2}


def test_a_like_fades_with_the_likes_after_it_and_a_shard_keeps_their_order():
    likes = placed(np.array([0, 0, 0, 2]), np.array([1, 4, 2, 0]), np.array([7, 3, 5, 9]), (3, 5))
    weights = weighed_by_recency(likes, 2).toarray()
    assert weights[[0, 0, 0, 2], [4, 2, 1, 0]] == pytest.approx([1, 0.55, 0.325, 1])
    rows = shards.to_rows(pa.array("abc"), Users.from_likes(likes), {})
    assert rows["likes"].to_pylist() == [[4, 2, 1], [], [0]]
    assert shards.from_rows(rows, 5).likes.toarray()[0].tolist() == [0, 3, 2, 0, 1]


@pytest.mark.parametrize("drifting", [True, False])
def test_recency_helps_where_tastes_drift_and_costs_nothing_elsewhere(rng, group, drifting):
    """A user's likes, latest first: a test like, two for validation, and twelve to train on."""
    former = (group + drifting * rng.integers(1, GROUPS, size=USERS)) % GROUPS
    now, before = (np.array([rng.permutation(ITEMS // GROUPS) for _ in range(USERS)]) for _ in "12")
    earlier = (before[:, :6] if drifting else now[:, 9:15]) * GROUPS + former[:, None]
    item = np.hstack([now[:, :9] * GROUPS + group[:, None], earlier])
    user, later = np.indices(item.shape)
    parts = {"test": later == 0, "validation": (later > 0) & (later < 3), "train": later > 2}
    columns = {"user": user, "item": item, "later": later}
    chunks = {part: {n: x[rows] for n, x in columns.items()} for part, rows in parts.items()}
    likes = {part: placed(*chunk.values(), (USERS, ITEMS)) for part, chunk in chunks.items()}
    likes["final"] = likes["train"] + likes["validation"]
    data = TrainingData(USERS, ITEMS, 1, {}, {part: [(0, c)] for part, c in chunks.items()})
    plain, recent = (ndcg(fit(data, replace(QUICK, recency=on)), likes) for on in (False, True))
    assert recent > (1.3 if drifting else 0.9) * plain
