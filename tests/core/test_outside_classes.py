"""A signal and a model that the package does not know train, rank, explain and are stored."""

import numpy as np
import pyarrow as pa
import pytest

from npr_spark.config.loading import config_of
from npr_spark.core.arrays import indicator
from npr_spark.errors import ConfigError
from npr_spark.models import Hybrid
from npr_spark.models.base import Model
from npr_spark.ranking.scorer import Users

USERS, ITEMS = 300, 1000
QUICK = {"factors": 8, "epochs": 1, "final_epochs": 1, "temperature": 0.2, "shared_negatives": 64}
SIGNAL = {"extra_signals": ["tests.toys.NextItem"], **QUICK}
TRAIN = {
    "signal": SIGNAL,
    "signal with an index": SIGNAL | {"index_from_items": ITEMS},
    "model": {"recipe": "tests.toys.Album", "boost": 3},
}


def train_settings(train):
    return config_of({"warehouse": "w", "train": train}).train


@pytest.fixture(scope="module")
def albums():
    """Each user likes six random even items, and goes on to like the items after them."""
    rng = np.random.default_rng(0)
    even = 2 * rng.random((USERS, ITEMS // 2)).argsort()[:, :6]
    return [
        indicator(np.arange(USERS).repeat(items.shape[1]), items.ravel(), (USERS, ITEMS))
        for items in (even, even[:, :3] + 1, even[:, 3:] + 1)
    ]


@pytest.mark.parametrize("name", TRAIN)
def test_it_trains_ranks_explains_and_is_stored(name, albums, ndcg, tmp_path):
    likes, validation, test = albums
    model = train_settings(TRAIN[name]).new_model(0, "cpu").fit(likes, validation=validation)
    assert ndcg(model, test) > 0.8
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    assert loaded.recommend(range(20)).equals(model.recommend(range(20)))
    why = loaded.explain(0, 3).drop(columns=["rank", "item_id", "score", "nearest_like"])
    assert set(why.idxmax(axis=1)) == {"next in album"}


def test_a_signal_scores_items_that_came_after_training(albums, rng):
    contexts = {"topic": rng.random((ITEMS + 2, 3), dtype=np.float32)}
    model = Hybrid(**SIGNAL).fit(albums[0], contexts={"topic": contexts["topic"][:ITEMS]})
    items = model.snapshot()[0].with_items(pa.array([-1, -2]), {"topic": contexts["topic"][ITEMS:]})
    user = Users.from_likes(indicator([0], [ITEMS], (1, ITEMS + 2)))
    after, other = items.scorer.parts(user, np.array([[ITEMS + 1, 1]]))["next in album"][0]
    assert other == 0 != after


def test_the_built_in_signals_alone_do_not_find_the_planted_cause(albums, ndcg):
    likes, validation, test = albums
    assert ndcg(Hybrid(**QUICK).fit(likes, validation=validation), test) < 0.3


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"recipe": "tests.toys.Album", "boost": 0}, "train.boost: Input should be greater than 0"),
        ({"recipe": "tests.toys.Album", "factors": 4}, "Album recipe has no factors"),
        ({"recipe": "tests.toys.Missing"}, "cannot import tests.toys.Missing"),
        ({"recipe": "tests.toys.NextItem"}, "not a subclass of Model"),
        ({"recipe": "defualt"}, "train.recipe: Input should be one of default, paper"),
        ({"extra_signals": ["tests.toys.Album"]}, "not a subclass of Signal"),
    ],
)
def test_a_bad_class_or_setting_is_refused_with_the_config(train, message):
    with pytest.raises(ConfigError, match=message):
        train_settings(train)


def test_two_signals_cannot_share_a_name(albums):
    with pytest.raises(ConfigError, match="two signals are named next"):
        Hybrid(extra_signals=["tests.toys.NextItem"] * 2).fit(albums[0])
