"""Whole fits of the default model on synthetic likes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from npr_spark.core.arrays import indicator
from npr_spark.core.devices import tensors_in
from npr_spark.models import Hybrid
from npr_spark.models.base import WarmStart
from npr_spark.models.hybrid.config import HybridConfig
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training import like_stream

QUICK = HybridConfig(factors=32, epochs=3, final_epochs=1, temperature=0.2, shared_negatives=256)


def held_out(likes, *, items=None, contexts=None, validation=0.1, device="cpu", **settings):
    model = Hybrid(QUICK, device=device, **settings)
    next(
        model.fit_stages(
            model.training_data(likes, items, contexts=contexts, validation=validation)
        )
    )
    return model


@pytest.fixture(scope="module")
def checkpoint(demo):
    return held_out(demo.train, validation=demo.validation, contexts=demo.contexts)


def test_each_context_helps_and_all_three_help_most(demo, checkpoint, ndcg):
    chosen = [{}, *({name: rows} for name, rows in demo.contexts.items())]
    fits = (held_out(demo.train, validation=demo.validation, contexts=each) for each in chosen)
    none, *singles = (ndcg(model, demo.test) for model in fits)
    assert none < min(singles) <= max(singles) < ndcg(checkpoint, demo.test)


def test_validation_turns_a_noise_context_down(demo, rng, device):
    contexts = {"topic": demo.contexts["topic"], "noise": rng.permutation(demo.contexts["topic"])}
    learned = held_out(demo.likes, contexts=contexts, device=device).learned()
    assert abs(learned["weight_noise"]) < 0.2 * learned["weight_topic"]
    assert learned["share_noise"] < 0.05


def test_the_second_stage_learns_what_a_weighted_sum_cannot(rng, ndcg):
    """Users go on to like items of middling popularity."""
    odds = np.linspace(0.002, 0.1, 150)
    train = rng.random((1500, 150)) < odds
    later = [(rng.random(train.shape) < 0.2 * (abs(odds - 0.05) < 0.01)) & ~train for _ in range(2)]
    likes, validation, test = (indicator(*x.nonzero(), x.shape) for x in (train, *later))
    both, first = (held_out(likes, validation=validation, epochs=1) for _ in range(2))
    first.blend = replace(first.blend, second_stage=None)
    assert ndcg(both, test) > 1.3 * ndcg(first, test)


def test_an_index_finds_nearly_the_exact_lists_and_survives_storage(demo, tmp_path):
    held_out(demo.likes, contexts=demo.contexts, index_from_items=1000).save(tmp_path)
    indexed, count = Hybrid.load(tmp_path).snapshot()[0].scorer, demo.likes.shape[1]
    users = Users.from_likes(demo.likes[:300])
    items, scores = indexed.propose(users, 20)
    indexed.scores(users, slice(None), whole := torch.empty(300, count))
    assert scores[items >= 0] == pytest.approx(
        np.take_along_axis(whole.numpy(), items, axis=1)[items >= 0], abs=1e-4
    )
    near, exact = (
        top_k(scorer, users, users.likes, 20) for scorer in (indexed, replace(indexed, index=None))
    )
    shared = np.intersect1d(near.user * count + near.item, exact.user * count + exact.item)
    assert len(shared) > 0.95 * len(exact.item)
    assert not users.likes[near.user, near.item].any()
    twins = {name: torch.from_numpy(rows[:500]) for name, rows in demo.contexts.items()}
    wider = indexed.with_items(twins, torch.ones(count))
    users.likes.resize(300, count + 500)
    assert (wider.propose(users, 20)[0] >= count).sum(axis=1).tolist() == [20] * 300


@pytest.mark.parametrize(("items", "validated"), [(1, False), (3, True), (40, False)])
def test_the_least_data_still_gives_full_lists(random_likes, items, validated):
    train = random_likes(9, items, density=0.4)
    validation = random_likes(9, items, density=0.5 * validated) > train
    model = Hybrid(replace(QUICK, temperature=None, index_from_items=40), device="cpu")
    scorer = model.fit(train, validation=validation).scorer()
    lists = top_k(scorer, Users.from_likes(train), train, 5)
    assert lists.lengths(9).tolist() == np.minimum(items - train.sum(axis=1), 5).tolist()
    assert np.isfinite(lists.score).all()


@pytest.mark.parametrize("growth", [1.05, 1.1])
def test_a_warm_start_matches_rows_by_id_and_keeps_the_quality(demo, checkpoint, ndcg, growth):
    count, earlier = demo.likes.shape[1], checkpoint.snapshot()[0]
    order = np.random.default_rng(0).permutation(count)
    then = pa.array(np.r_[-1, 1:count])  # the first item is a new one
    learned = checkpoint.learned()
    learned["validated_at_likes"] /= growth
    start = WarmStart(replace(earlier, item_ids=then), learned)
    model = Hybrid(QUICK, device="cpu")
    data = model.training_data(
        demo.train,
        pa.table({"item_id": order}),
        validation=demo.validation,
        contexts={name: rows[order] for name, rows in demo.contexts.items()},
    )
    model.prepare(data, start=start)
    ours, theirs = model.state.network.item_table.detach(), earlier.scorer.signals["latent"].vectors
    torch.testing.assert_close(ours[order != 0], theirs[order[order != 0]])
    epochs = []
    next(model.fit_stages(data, lambda _: epochs.append, start=start))
    assert len(epochs) == 1
    assert model.blend.weights.equal(checkpoint.blend.weights) == (growth < 1.07)
    assert ndcg(model, demo.test) > 0.98 * ndcg(checkpoint, demo.test)


def test_a_warm_start_of_another_width_is_passed_over(demo, checkpoint):
    model, start = (
        Hybrid(QUICK, factors=8),
        WarmStart(checkpoint.snapshot()[0], checkpoint.learned()),
    )
    model.prepare(model.training_data(demo.likes[:50]), start=start)
    assert model.schedule == model.config


def test_the_same_seed_gives_the_same_model(demo):
    fits = (held_out(demo.likes[:600], epochs=1, temperature=None) for _ in range(2))
    first, second = (list(tensors_in(model.scorer())) for model in fits)
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_held_out_likes_reach_popularity_only_in_the_final_stage(random_likes):
    train, model = random_likes(30, 40), Hybrid(QUICK, device="cpu")
    validation = random_likes(30, 40) > train
    stages = model.fit_stages(model.training_data(train, validation=validation))
    found = {stage: model.scorer().signals["popularity"].vectors[:, 0] for stage in stages}
    assert found["train"].numpy() == pytest.approx(np.log1p(train.sum(axis=0)))
    assert found["final"].numpy() == pytest.approx(np.log1p((train + validation).sum(axis=0)))


def test_a_heavy_users_likes_are_sampled_for_training():
    likes = indicator(np.repeat([0, 1], [50_000, 10]), np.r_[:50_000, :10], (2, 50_000))
    (bucket,) = like_stream.capped_buckets(Hybrid().training_data(likes, validation=0), "train")
    assert sorted(np.diff(bucket.indptr)) == pytest.approx([10, 1000], rel=0.1)
