"""Whole fits on synthetic likes, with the tuples in memory."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from fits import demo_data, ndcg, training_data

from npr_spark.core.arrays import indicator
from npr_spark.models.popularity import Popularity
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.recipes.paper import PaperRecipe
from npr_spark.models.recipes.presets import DefaultSettings, PaperSettings
from npr_spark.models.recipes.warm_start import WarmStart
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training import like_stream

CPU = torch.device("cpu")
QUICK = DefaultSettings(factors=32, epochs=4, temperature=0.2, shared_negatives=256)


@pytest.fixture(scope="module")
def demo():
    return demo_data()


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
    assert learned["share_noise"] < 0.05


def test_the_second_stage_learns_what_a_weighted_sum_cannot(rng):
    """Users go on to like items of middling popularity."""
    odds = np.linspace(0.002, 0.1, 150)
    middling = 0.2 * (abs(odds - 0.05) < 0.01)
    train = rng.random((1500, 150)) < odds
    drawn = {part: (rng.random(train.shape) < middling) & ~train for part in ("validation", "test")}
    likes = {
        name: indicator(*x.nonzero(), x.shape) for name, x in {"train": train, **drawn}.items()
    }
    recipe = fit_default(likes | {"final": likes["train"]}, {}, replace(QUICK, epochs=1))
    likes["final"] = likes["train"]
    assert ndcg(recipe, likes) > 1.3 * ndcg(recipe, likes, recipe.blend)


def test_an_index_finds_nearly_the_exact_lists_and_survives_storage(demo, tmp_path):
    recipe = fit_default(demo.likes, demo.contexts, replace(QUICK, index_from_items=1000))
    count = demo.likes["train"].shape[1]
    ItemSide(pa.array(range(count)), recipe.scorer(), Popularity(torch.zeros(count))).save(
        tmp_path / "items"
    )
    indexed = ItemSide.load(tmp_path / "items").scorer
    users = Users.from_likes(demo.likes["train"][:300])
    items, scores = indexed.propose(users, 20)
    indexed.scores(users, slice(None), whole := torch.empty(300, count))
    assert scores[items >= 0] == pytest.approx(
        np.take_along_axis(whole.numpy(), items, axis=1)[items >= 0], abs=1e-4
    )
    near, exact = (
        top_k(scorer, users, users.likes, 20)
        for scorer in (indexed, replace(indexed, index=indexed.index[:0]))
    )
    shared = np.intersect1d(near.user * count + near.item, exact.user * count + exact.item)
    assert len(shared) > 0.95 * len(exact.item)
    assert not users.likes[near.user, near.item].any()
    twins = [torch.from_numpy(rows[:500]) for rows in demo.contexts.values()]
    wider = indexed.with_items(twins, torch.ones(count))
    users.likes.resize(300, count + 500)
    assert (wider.propose(users, 20)[0] >= count).sum(axis=1).tolist() == [20] * 300


@pytest.mark.parametrize(("items", "validated"), [(1, False), (3, True), (40, False)])
def test_the_least_data_still_gives_full_lists(random_likes, items, validated):
    train = random_likes(9, items, density=0.4)
    held_out = random_likes(9, items, density=0.5 * validated) > train
    likes = {"train": train, "validation": held_out, "final": train + held_out}
    recipe = fit_default(likes, {}, replace(QUICK, temperature=None, index_from_items=40))
    recipe.fit_all(lambda _: None)
    lists = top_k(recipe.scorer(), Users.from_likes(train), train, 5)
    assert lists.lengths(9).tolist() == np.minimum(items - train.sum(axis=1), 5).tolist()
    assert np.isfinite(lists.score).all()


@pytest.mark.parametrize("growth", [1.05, 1.1])
def test_a_warm_start_matches_rows_by_id_and_keeps_the_quality(demo, growth):
    earlier, count = fit_default(demo.likes, demo.contexts), demo.likes["train"].shape[1]
    order = np.random.default_rng(0).permutation(count)
    likes = {part: matrix[:, order] for part, matrix in demo.likes.items()}
    contexts = {name: rows[order] for name, rows in demo.contexts.items()}
    recipe = DefaultRecipe(training_data(likes, contexts), QUICK, 0, CPU)
    learned = earlier.learned() | {"validated_at_likes": likes["train"].nnz / growth}
    then = pa.array(np.r_[-1, 1:count])  # the first item is a new one
    recipe.start_from(WarmStart.by_id(earlier.scorer(), then, pa.array(order), learned))
    start = recipe.trainee.model.item_table.detach()
    torch.testing.assert_close(start[order != 0], earlier.scorer().latent()[order[order != 0]])
    recipe.fit_held_out((epochs := []).append)
    assert len(epochs) == 1
    assert recipe.blend.weights.equal(earlier.blend.weights) == (growth < 1.07)
    assert ndcg(recipe, likes) == pytest.approx(ndcg(earlier, demo.likes), rel=0.02)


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


def test_the_paper_recipe_swaps_pairs_and_labels_together(demo, rng):
    recipe = PaperRecipe(training_data(demo.likes, {}, pairs=True), PaperSettings(), 0, CPU)
    batch = next(recipe.batches("train", rng))
    user = batch.users[batch.user_at].tolist()
    first, second = (demo.likes["train"][user, row.tolist()] for row in batch.items)
    assert (first - second).tolist() == batch.label.tolist()
    assert abs(batch.label.mean()) < 0.15


def test_a_heavy_users_likes_are_sampled_for_training():
    likes = indicator(np.repeat([0, 1], [50_000, 10]), np.r_[:50_000, :10], (2, 50_000))
    (bucket,) = like_stream.capped_buckets(training_data({"train": likes}, {}), "train")
    assert np.diff(bucket.indptr) == pytest.approx([1000, 10], rel=0.1)
