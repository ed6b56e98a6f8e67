"""A model as it is used with no Spark: tables in, and lists in the user's own ids out."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from npr_spark.core.synthetic import synthetic_likes
from npr_spark.errors import ConfigError, DataError
from npr_spark.models import BPR, Hybrid, MostPopular

LIKES = pd.DataFrame({"user_id": list("aabbbc"), "item_id": [1, 2, 1, 2, 3, 1]})
ITEMS = pd.DataFrame({"item_id": [1, 2]})


@pytest.fixture(scope="module")
def site():
    likes, items = (x.to_pandas() for x in synthetic_likes(150, 100, 1500, visual=16))
    return likes, Hybrid(factors=8, epochs=2).fit(likes, items)


def test_lists_come_in_the_asked_order_with_the_users_own_ids(site):
    likes, model = site
    lists = model.recommend(["user-0007", "nobody", "user-0001"], k=3)
    assert lists.columns.tolist() == ["user_id", "rank", "item_id", "score", "source"]
    assert lists.user_id.tolist() == np.repeat(["user-0007", "nobody", "user-0001"], 3).tolist()
    assert lists["rank"].tolist() == [1, 2, 3] * 3
    assert lists.source.tolist() == np.repeat(["model", "fallback", "model"], 3).tolist()
    assert lists.score[3:6].tolist() == likes.item_id.value_counts()[:3].tolist()
    assert lists.merge(likes).empty
    assert model.recommend([]).empty


def test_a_table_of_users_may_add_likes_and_exclusions(site):
    likes, model = site
    best = model.recommend("user-0007", 3).item_id.tolist()
    liked = likes.item_id[likes.user_id == "user-0007"].tolist()
    users = {"user_id": ["user-0007", "new"], "liked": [None, liked], "exclude": [best[:1], None]}
    lists = model.recommend(pd.DataFrame(users), 2)
    assert lists.item_id.tolist() == best[1:] + best[:2]


def test_a_list_is_explained_by_the_contexts_of_the_items_table(site):
    why = site[1].explain("user-0007", 3)
    reasons = {"latent", "geo", "nearby", "topic", "visual", "popularity", "colikes"}
    assert reasons < set(why.columns)
    assert why.item_id.equals(site[1].recommend("user-0007", 3).item_id)


def test_the_order_and_the_repeats_of_the_likes_do_not_matter():
    fits = (LIKES, pa.table(pd.concat([LIKES[::-1], LIKES]).astype({"user_id": "category"})))
    first, second = (Hybrid(epochs=1).fit(likes, ITEMS).recommend(list("abc")) for likes in fits)
    assert first.equals(second)
    assert sorted(first.item_id) == [2, 3, 3]


def test_columns_that_hold_nothing_give_no_context():
    empty = dict.fromkeys(["tags", "title", "visual", "latitude", "longitude"])
    assert not Hybrid().training_data(LIKES, ITEMS.assign(**empty)).contexts


def test_a_fit_needs_only_the_numerical_libraries():
    program = """
import sys
absent = "pyspark mlflow deltalake petastorm pydantic pandas safetensors sklearn faiss"
class Blocker:
    def find_spec(self, name, *_):
        if name in absent.split():
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Blocker())
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.models import CNPR, Hybrid
assert Hybrid().fit(synthetic_likes(20, 20, 120, 4)[0]).scorer().is_finite()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_64_bit_ids_keep_their_digits():
    top = 2**63 - 1
    likes = pd.DataFrame({"user_id": [top, top, top - 1], "item_id": [top, top - 1, top]})
    lists = MostPopular().fit(likes, validation=0).recommend([top - 1])
    assert lists[["user_id", "item_id"]].to_numpy().tolist() == [[top - 1, top - 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"likes": [("a", 1)]}, "likes has to be a pandas or Arrow table, not list"),
        ({"likes": LIKES[:0]}, "there are no likes"),
        ({"likes": LIKES[["user_id"]]}, "likes has no item_id column"),
        ({"likes": LIKES.assign(item_id=0.5)}, "whole numbers or text, not double"),
        ({"likes": LIKES.assign(user_id=[*"aabbb", None])}, "user_id has missing values"),
        ({"likes": LIKES.assign(user_id=[*"aabbb", 1])}, "likes cannot be read"),
        ({"items": ITEMS.astype(str)}, "items.item_id is string, and likes.item_id is int64"),
        ({"items": ITEMS.assign(item_id=1)}, "an item_id more than once"),
        ({"items": ITEMS.assign(tags="dog")}, "items.tags has to be list"),
        ({"items": ITEMS.assign(latitude=1.0)}, "both latitude and longitude"),
        ({"items": ITEMS.assign(visual=[[1.0], [1.0, 2.0]])}, "all equally long"),
        ({"users": LIKES}, "users has no attributes column"),
        ({"contexts": ["geo"]}, "names geo, which the data does not have"),
        ({"contexts": {"mine": np.ones((2, 2))}}, "a row of finite numbers for 3 items"),
        ({"validation": 1}, "less than 1"),
        ({"validation": LIKES.astype(str)}, "the same columns and types"),
    ],
)
def test_bad_data_is_refused_with_its_cause(arguments, message):
    with pytest.raises((DataError, ConfigError), match=message):
        Hybrid().fit(**{"likes": LIKES} | arguments)


def test_bad_calls_are_refused_with_their_cause(site, tmp_path):
    model = site[1]
    model.save(tmp_path / "saved")
    numbered = MostPopular().fit(LIKES.assign(user_id=1), validation=0)
    calls = {
        "factors: Input should be greater than 0": lambda: Hybrid(factors=0),
        "Hybrid has no setting dropout": lambda: Hybrid(dropout=0.1),
        "l2 should be greater than or equal to 0": lambda: BPR(l2=-1),
        "needs likes with a timestamp": lambda: Hybrid(recency=True).fit(LIKES),
        "not fitted yet": lambda: Hybrid().recommend(["a"]),
        "k has to be a whole number": lambda: model.recommend(["a"], 0),
        "users.user_id has to be int64": lambda: numbered.recommend(["01"]),
        "no likes of user 'nobody'": lambda: model.explain("nobody"),
        "is not empty": lambda: model.save(tmp_path),
        "holds no saved model": lambda: Hybrid.load(tmp_path),
    }
    for message, call in calls.items():
        with pytest.raises((DataError, ConfigError), match=message):
            call()
