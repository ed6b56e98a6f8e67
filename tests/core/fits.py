"""Synthetic likes in memory, for tests that fit whole recipes."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pyarrow.compute as pc

from npr_spark.core.arrays import indicator
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.features.contexts import Regions, Topics, Visual
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.data import TrainingData
from npr_spark.training.tuple_draws import draw_tuples


@cache
def demo_data():
    likes, items = synthetic_likes(visual=256)
    user = np.asarray(likes["user_id"].combine_chunks().dictionary_encode().indices)
    item = np.asarray(pc.index_in(likes["item_id"], items["item_id"]))
    shape, draw = (user.max() + 1, len(items)), np.random.default_rng(0).random(len(user))
    parts = {"test": draw < 0.2, "validation": (draw >= 0.2) & (draw < 0.3), "train": draw >= 0.3}
    fitted = {
        "geo": Regions.fit(items, 256),
        "topic": Topics.fit(items, 256, 3, 1000),
        "visual": Visual.fit(items, 128),
    }
    matrices = {name: indicator(user[rows], item[rows], shape) for name, rows in parts.items()}
    return SimpleNamespace(
        likes=matrices | {"final": matrices["train"] + matrices["validation"]},
        contexts={name: context.transform(items)[0] for name, context in fitted.items()},
    )


def training_data(likes, contexts, pairs=False, buckets=1):
    def files(matrix):
        columns = matrix.nonzero()
        if pairs:
            columns = draw_tuples(matrix, matrix, 20, 2, np.random.default_rng(0))
        for bucket in range(buckets):
            rows = (column[columns[0] % buckets == bucket] for column in columns)
            yield bucket, dict(zip(["user", "item", "negative"], rows, strict=False))

    stages = {stage: list(files(matrix)) for stage, matrix in likes.items()}
    return TrainingData(*likes["train"].shape, buckets, contexts, stages)


def ndcg(recipe, likes, scorer=None, among=slice(None)):
    tested = np.intersect1d(likes["test"].nonzero()[0], np.arange(likes["test"].shape[0])[among])
    users = Users(recipe.user_vectors(tested), likes["train"][tested])
    lists = top_k(scorer or recipe.scorer(), users, likes["final"][tested], 20)
    return per_user(lists, likes["test"][tested], 20)["ndcg"].mean()
