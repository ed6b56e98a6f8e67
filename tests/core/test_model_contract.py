"""What every model of §6.2, and the default, has to do."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch

from npr_spark.config.train import Train
from npr_spark.core.arrays import from_places, indicator
from npr_spark.experiments.paper_grid import PRESETS, paper_grid
from npr_spark.models import MostPopular
from npr_spark.models.base import Model
from npr_spark.models.pairwise import Pairs
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.ranking.scorer import Popularity
from npr_spark.ranking.top_k import top_k
from npr_spark.storage.checkpoint_files import checkpoints

GRID = paper_grid(replace(PRESETS["quick"], curves={}), ["geo", "topic", "visual"])
BRIEF = {"factors": 16, "epochs": 6, "final_epochs": 1}
FAST_ADAM = {"learning_rate": 0.02}
QUICK = {"default": {"temperature": 0.2, "shared_negatives": 256}, "bpr": {"learning_rate": 0.1}}
CPU = torch.device("cpu")

every_model = pytest.mark.parametrize("name", GRID)


@cache
def planted():
    """Six groups of users, who like half of their group's items. Contexts hint at the group."""
    rng, (user, item) = np.random.default_rng(0), np.indices((240, 180))
    draw = np.where(user % 6 == item % 6, rng.random(user.shape), 1)
    parts = {
        "train": draw < 0.35,
        "validation": abs(draw - 0.4) < 0.05,
        "test": abs(draw - 0.5) < 0.05,
    }
    likes = {part: indicator(*rows.nonzero(), draw.shape) for part, rows in parts.items()}
    hints = np.eye(6)[item[0] % 6] + rng.normal(0, 0.5, (3, 180, 6))
    contexts = dict(zip(["geo", "topic", "visual"], hints.astype(np.float32), strict=True))
    return SimpleNamespace(likes=likes, contexts=contexts)


def untrained(name, likes, contexts, device=CPU):
    """Return a model and its data."""
    chosen = GRID[name]["train"]
    train = Train(**chosen, **BRIEF, **QUICK.get(chosen["recipe"], FAST_ADAM))
    model = train.new_model(0, device)
    options = {"validation": likes["validation"], "draws_per_like": 2, "negatives": 2}
    contexts = {name: contexts[name] for name in train.contexts}
    return model, model.training_data(likes["train"], contexts=contexts, **options)


@cache
def fitted(name, device=CPU):
    model, data = untrained(name, planted().likes, planted().contexts, device)
    next(model.fit_stages(data))
    return model


def strangers(count):
    kinds = {"vector": pa.float32(), "likes": pa.int32()}
    return pa.table({name: pa.nulls(count, pa.list_(kind)) for name, kind in kinds.items()})


def some_users(model, count=12):
    items, rows = model.snapshot()
    return items.users(rows.sort_by("user_id")[:count])


def all_scores(scorer, user):
    scorer.scores(user, slice(180), scores := torch.empty(1, 180))
    return scores[0].numpy()


def test_the_grid_has_every_model_of_the_paper():
    paper = "NPR NPR-noact VNPR TNPR GNPR C-NPR BPR VBPR TBPR GBPR C-BPR NCF MLP"
    assert set(GRID) == {*paper.split(), "default recipe"}


@every_model
def test_it_ranks_far_better_than_chance(name, device, ndcg):
    likes = planted().likes
    chance = MostPopular().fit(likes["train"])  # all items are about equally popular
    assert ndcg(fitted(name, device), likes["test"]) > 3 * ndcg(chance, likes["test"])


@every_model
def test_lists_are_full_unliked_and_the_same_in_any_block_or_batch(name, device):
    model = fitted(name, device)
    scorer, users = model.scorer(), some_users(model)
    lists = top_k(scorer, users, users.likes, 10)
    assert lists.lengths(len(users)).tolist() == [10] * len(users)
    assert not users.likes[lists.user, lists.item].any()
    alone = top_k(scorer, users[3:4], users.likes[3:4], 10, memory_mb=0.03)
    assert alone.item.tolist() == lists.item[lists.user == 3].tolist()
    assert alone.score == pytest.approx(lists.score[lists.user == 3], abs=1e-4)


@every_model
def test_the_stored_model_gives_the_same_lists(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path)
    loaded = Model.load(tmp_path)
    assert (type(loaded), loaded.config) == (type(model), model.config)
    assert loaded.recommend(range(12), 10).equals(model.recommend(range(12), 10))


@pytest.mark.parametrize("name", [name for name in GRID if name != "default recipe"])
def test_it_ranks_by_the_function_that_it_trained(name):
    model = fitted(name)
    network, (items, users) = model.network, model.snapshot()
    with torch.no_grad():
        both = np.tile(np.arange(180), (2, 1))
        same = Pairs.of(np.zeros(180, int), both, np.ones(180), network.mirror_offset)
        rows = () if name in ("NCF", "MLP") else network.rows(same)
        trained = (sum(network(same, *rows)) / 2).numpy()
    ranked = all_scores(items.scorer, items.users(users[:1]))
    above_relu = trained != 0
    differences = (ranked - trained)[above_relu]
    assert len(differences) >= 4
    assert differences.max() - differences.min() < 1e-4  # a constant changes no list


def without(reason, scorer, user):
    """Return the scorer and the user with whatever gives this reason set to zero."""
    if hasattr(scorer, "signals"):
        kept = torch.tensor([signal.reason != reason for signal in scorer.signals.values()])
        return replace(scorer, weights=scorer.weights * kept), user
    if hasattr(scorer, "product_weights"):
        return replace(scorer, product_weights=0 * scorer.product_weights), user
    if reason == "popularity":
        return replace(scorer, biases=0 * scorer.biases), user
    widths = {"latent": BRIEF["factors"], **scorer.contexts}
    kept = np.repeat([block != reason for block in widths], list(widths.values()))
    return scorer, replace(user, vectors=user.vectors * kept)


@every_model
def test_a_reason_is_what_an_item_loses_beside_the_average_one_without_it(name):
    model = fitted(name)
    why, user, scorer = model.explain(0, 10), some_users(model, 1), model.scorer()
    reasons = set(why) - {"rank", "item_id", "score", "nearest_like", scorer.remainder}
    assert {"latent", *model.data.contexts} <= reasons
    assert all(why[context].any() for context in model.data.contexts)
    assert set(why.nearest_like) <= set(user.likes.indices)
    scorer = replace(scorer, relu=False) if hasattr(scorer, "relu") else scorer
    for reason in reasons:
        lost = all_scores(scorer, user) - all_scores(*without(reason, scorer, user))
        assert why[reason].tolist() == pytest.approx((lost - lost.mean())[why.item_id], abs=1e-4)


@every_model
def test_a_new_user_is_folded_in_from_their_likes(name):
    likes = planted().likes["train"]
    items = fitted(name).snapshot()[0]
    rows = strangers(60).append_column("liked", from_places(likes[:60]).cast(pa.list_(pa.int64())))
    lists = items.recommend(rows, 5).to_pandas()
    assert set(lists.source) == {"fold-in"}
    assert not likes[lists.row, lists.item_id].any()
    assert (lists.item_id % 6 == lists.row % 6).mean() > 0.6


def lists_for(items, rows, liked):
    rows = rows.append_column("liked", pa.array(liked, pa.list_(pa.int64())))
    return items.recommend(rows, 5).to_pandas().groupby("row").item_id.agg(list).tolist()


def test_a_known_user_is_ranked_on_todays_likes_as_a_new_one_is():
    model = fitted("default recipe")
    items = model.snapshot()[0]
    rows = shards.to_rows(pa.array(range(3)), some_users(model, 3), {})
    stored = rows["likes"].to_pylist()
    moved, unchanged, _ = lists_for(items, rows, [stored[2], None, []])
    assert [moved, unchanged] == lists_for(items, strangers(2), [stored[2], stored[1]])
    assert {item % 6 for item in moved} == {2}


def test_a_trained_user_vector_stays_and_only_todays_likes_are_left_out():
    model = fitted("NPR")
    items = model.snapshot()[0]
    rows = shards.to_rows(pa.array([0]), some_users(model, 1), {})
    (best,) = lists_for(items, rows, [[]])
    assert set(best) & set(rows["likes"][0].as_py())
    assert lists_for(items, rows, [best[:1]])[0][:4] == best[1:]


def test_the_latest_likes_go_before_the_stored_ones():
    items = ItemSide(pa.array("abcd"), Popularity(torch.ones(4)), Popularity(torch.ones(4)))
    rows = pa.table({"likes": [[2, 0], [1], None], "liked": [["d", "a", "new"], None, ["b"]]})
    merged = items.with_stored_likes(rows)["liked"].to_pylist()
    assert merged == [["d", "a", "new", "c"], ["b"], ["b"]]


@pytest.mark.parametrize("name", ["default recipe", "VNPR", "C-NPR", "TBPR", "C-BPR"])
def test_a_new_item_is_placed_by_its_contexts(name):
    model, users = fitted(name), some_users(fitted(name), 60)
    items = model.snapshot()[0]
    pure = dict.fromkeys(model.data.contexts, np.eye(6, dtype=np.float32))
    wider = replace(
        items.with_items(pa.array(range(180, 186)), pure), rules=Constraints(np.arange(186) >= 180)
    )
    lists = wider.recommend(shards.to_rows(pa.array(range(60)), users, {}), 1).to_pandas()
    assert (lists.item_id - 180 == lists.row % 6).mean() > 0.8


@pytest.mark.parametrize("name", ["default recipe", "NPR", "BPR", "NCF"])
def test_a_fit_that_is_killed_resumes_from_its_checkpoint(name, ndcg, tmp_path):
    epochs = []

    def fit(most):
        def report(metrics):
            epochs.append(metrics)
            if len(epochs) == most:
                raise KeyboardInterrupt

        model, data = untrained(name, planted().likes, planted().contexts)
        data = replace(data, checkpoints=checkpoints(str(tmp_path), "key", 0))
        next(model.fit_stages(data, lambda _: report))
        return model

    with pytest.raises(KeyboardInterrupt):
        fit(most=2)
    resumed = fit(most=None)
    assert epochs[2]["loss"] < epochs[1]["loss"]
    count, again = len(epochs), fit(most=None)
    assert len(epochs) == count
    test = planted().likes["test"]
    assert ndcg(again, test) == pytest.approx(ndcg(resumed, test), rel=0.05)


@every_model
def test_tiny_data_gives_full_lists_and_the_seed_decides_them(name, random_likes, rng):
    train = random_likes(6, 9, density=0.4)
    likes = {"train": train, "validation": random_likes(6, 9) > train}
    contexts = dict.fromkeys(["geo", "topic", "visual"], rng.random((9, 3), dtype=np.float32))

    def lists():
        model, data = untrained(name, likes, contexts)
        list(model.fit_stages(data))
        return model.recommend(range(6), 3)

    first, second = lists(), lists()
    unliked = 9 - (train + likes["validation"]).sum(axis=1)
    assert np.bincount(first.user_id, minlength=6).tolist() == np.minimum(unliked, 3).tolist()
    assert np.isfinite(first.score).all()
    assert first.score.tolist() == second.score.tolist()
