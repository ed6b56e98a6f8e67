"""Whole fits on synthetic likes, with the tuples in memory."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow.compute as pc
import pytest
import torch

from npr_spark.core.arrays import indicator
from npr_spark.core.contexts import Regions, Topics, Visual
from npr_spark.core.ranking.metrics import per_user
from npr_spark.core.ranking.scorer import Users
from npr_spark.core.ranking.top_k import top_k
from npr_spark.core.recipes.default import DefaultRecipe
from npr_spark.core.recipes.paper import PaperRecipe
from npr_spark.core.recipes.presets import DefaultSettings, PaperSettings
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.core.training import like_stream
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.tuple_draws import draw_tuples

CPU = torch.device("cpu")
QUICK = DefaultSettings(factors=32, epochs=4, temperature=0.2, shared_negatives=256)


@pytest.fixture(scope="module")
def demo():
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


def training_data(likes, contexts, pairs=False):
    def tuples(stage, rng):
        columns = likes[stage].nonzero()
        if pairs:
            columns = draw_tuples(likes[stage], likes[stage], 20, 2, np.random.default_rng(0))
        if len(columns[0]):
            yield dict(zip(["user", "item", "negative"], columns, strict=False))

    return TrainingData(*likes["train"].shape, contexts, tuples)


def ndcg(recipe, likes):
    tested = np.flatnonzero(np.diff(likes["test"].indptr))
    users = Users(recipe.user_vectors(tested), likes["train"][tested])
    lists = top_k(recipe.scorer(), users, likes["final"][tested], 20)
    return per_user(lists, likes["test"][tested], 20)["ndcg"].mean()


def fit_default(likes, contexts, settings=QUICK, device=CPU):
    recipe = DefaultRecipe(training_data(likes, contexts), settings, 0, device)
    recipe.fit_held_out(lambda _: None)
    return recipe


def test_each_context_helps_and_all_three_help_most(demo):
    def score(*names):
        return ndcg(fit_default(demo.likes, {n: demo.contexts[n] for n in names}), demo.likes)

    singles = [score(name) for name in demo.contexts]
    assert score() < min(singles) <= max(singles) < score(*demo.contexts)


def test_validation_turns_a_noise_context_down(demo, rng, device):
    noise = rng.permutation(demo.contexts["topic"])
    contexts = {"topic": demo.contexts["topic"], "noise": noise}
    learned = fit_default(demo.likes, contexts, device=device).learned()
    assert abs(learned["weight_noise"]) < 0.2 * learned["weight_topic"]


def test_the_same_seed_gives_the_same_model(demo):
    settings = replace(QUICK, epochs=1, temperature=None)
    first, second = (fit_default(demo.likes, {}, settings).scorer() for _ in range(2))
    torch.testing.assert_close(first.tensors(), second.tensors(), rtol=0, atol=0)


def test_held_out_likes_reach_popularity_only_in_the_final_stage(demo):
    recipe = fit_default(demo.likes, {}, replace(QUICK, epochs=1, final_epochs=1))
    counts = {stage: np.log1p(demo.likes[stage].sum(axis=0)) for stage in ("train", "final")}
    assert recipe.scorer().vectors[:, -2].numpy() == pytest.approx(counts["train"])
    recipe.fit_all(lambda _: None)
    assert recipe.scorer().vectors[:, -2].numpy() == pytest.approx(counts["final"])


def test_the_paper_recipe_learns(demo, device):
    data = training_data(demo.likes, {"topic": demo.contexts["topic"]}, pairs=True)
    settings = PaperSettings(factors=16, epochs=3, learning_rate=0.01)
    recipe = PaperRecipe(data, settings, 0, device)
    untrained = ndcg(recipe, demo.likes)
    recipe.fit_held_out(lambda _: None)
    assert ndcg(recipe, demo.likes) > 3 * untrained


def test_the_paper_recipe_swaps_pairs_and_labels_together(demo, rng):
    recipe = PaperRecipe(training_data(demo.likes, {}, pairs=True), PaperSettings(), 0, CPU)
    batch = next(recipe._batches("train", rng))
    first, second = (demo.likes["train"][batch.user.tolist(), row.tolist()] for row in batch.items)
    assert (first - second).tolist() == batch.label.tolist()
    assert abs(batch.label.mean()) < 0.15


def test_a_heavy_users_likes_are_sampled_for_training():
    likes = indicator(np.repeat([0, 1], [50_000, 10]), np.r_[:50_000, :10], (2, 50_000))
    (bucket,) = like_stream.capped_buckets(training_data({"train": likes}, {}), "train")
    assert np.diff(bucket.indptr) == pytest.approx([1000, 10], rel=0.1)
