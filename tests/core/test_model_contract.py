"""What every model of §6.2, and the default, has to do."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch
from fits import ndcg, training_data

from npr_spark.config.train import Train
from npr_spark.core.arrays import from_places, indicator
from npr_spark.experiments.paper_grid import PRESETS, paper_grid
from npr_spark.models.pairs import Pairs
from npr_spark.models.popularity import Popularity
from npr_spark.models.recipes.choice import recipe_for
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.models.versions.reasons import reasons
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.storage.checkpoint_files import checkpoints

GRID = paper_grid(replace(PRESETS["quick"], curves={}), ["geo", "topic", "visual"])
BRIEF = {"factors": 16, "epochs": 6, "final_epochs": 1}
FAST_ADAM = {"learning_rate": 0.02}
QUICK = {"default": {"temperature": 0.2, "shared_negatives": 256}, "bpr": {"learning_rate": 0.1}}
LINEAR = ["NPR-noact", "BPR", "VBPR", "TBPR", "GBPR", "C-BPR"]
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
    return SimpleNamespace(
        likes=likes | {"final": likes["train"] + likes["validation"]}, contexts=contexts
    )


def untrained(name, likes, contexts, device=CPU):
    chosen = GRID[name]["train"]
    train = Train(**chosen, **BRIEF, **QUICK.get(chosen["recipe"], FAST_ADAM))
    data = training_data(likes, {n: contexts[n] for n in train.contexts}, train.needs_negatives())
    return recipe_for(data, train.settings(), 0, device)


@cache
def fitted(name, device=CPU):
    recipe = untrained(name, planted().likes, planted().contexts, device)
    recipe.fit_held_out(lambda _: None)
    return recipe


def strangers(count):
    kinds = {"vector": pa.float32(), "likes": pa.int32()}
    return pa.table({name: pa.nulls(count, pa.list_(kind)) for name, kind in kinds.items()})


def some_users(recipe, count=12):
    return Users(recipe.user_vectors(np.arange(count)), planted().likes["train"][:count])


def test_the_grid_has_every_model_of_the_paper():
    paper = "NPR NPR-noact VNPR TNPR GNPR C-NPR BPR VBPR TBPR GBPR C-BPR NCF MLP"
    assert set(GRID) == {*paper.split(), "default recipe"}


@every_model
def test_it_ranks_far_better_than_chance(name, device, rng):
    recipe, likes = fitted(name, device), planted().likes
    chance = Popularity(torch.from_numpy(rng.random(likes["test"].shape[1])))
    assert ndcg(recipe, likes) > 3 * ndcg(recipe, likes, chance)


@every_model
def test_lists_are_full_unliked_and_the_same_in_any_block_or_batch(name, device):
    recipe = fitted(name, device)
    scorer, users = recipe.scorer(), some_users(recipe)
    lists = top_k(scorer, users, users.likes, 10)
    assert lists.lengths(len(users)).tolist() == [10] * len(users)
    assert not users.likes[lists.user, lists.item].any()
    alone = top_k(scorer, users[3:4], users.likes[3:4], 10, memory_mb=0.03)
    assert alone.item.tolist() == lists.item[lists.user == 3].tolist()
    assert alone.score == pytest.approx(lists.score[lists.user == 3], abs=1e-4)


@every_model
def test_the_stored_model_gives_the_same_lists(name, tmp_path):
    recipe, count = fitted(name), planted().likes["train"].shape[1]
    side = ItemSide(pa.array(range(count)), recipe.scorer(), Popularity(torch.zeros(count)))
    side.save(tmp_path / "items")
    users = some_users(recipe)
    before, after = (
        top_k(each.scorer, users, users.likes, 10)
        for each in (side, ItemSide.load(tmp_path / "items"))
    )
    assert after.item.tolist() == before.item.tolist()


@pytest.mark.parametrize("name", [name for name in GRID if name != "default recipe"])
def test_it_ranks_by_the_function_that_it_trained(name):
    recipe = fitted(name)
    model = recipe.model
    with torch.no_grad():
        same = Pairs.of(
            np.zeros(30, int), np.tile(np.arange(30), (2, 1)), np.ones(30), model.mirror_offset
        )
        rows = () if name in ("NCF", "MLP") else model.rows(same)
        trained = sum(model(same, *rows)) / 2
        recipe.scorer().scores(some_users(recipe, 1), slice(30), ranked := torch.empty(1, 30))
    above_relu = trained != 0
    differences = (ranked[0] - trained)[above_relu]
    assert len(differences) >= 4
    assert differences.max() - differences.min() < 1e-4  # a constant changes no list


@every_model
def test_its_reasons_name_its_contexts_and_add_up_to_the_scores(name):
    recipe = fitted(name)
    user, contexts = some_users(recipe, 1), recipe.data.contexts
    lists = top_k(recipe.scorer(), user, user.likes, 10)
    widths = {context: rows.shape[1] for context, rows in contexts.items()}
    why = reasons(recipe.scorer(), user, lists.item, lists.score, widths)
    assert {"latent", *contexts} <= why.added.keys()
    assert all(why.added[context].any() for context in contexts)
    assert set(why.nearest_likes) <= set(user.likes.indices)
    parts = why.added.items()
    counted = (part for block, part in parts if name not in LINEAR or block != "ReLU")
    assert why.typical + sum(counted) == pytest.approx(lists.score, abs=1e-4)


@every_model
def test_a_new_user_is_folded_in_from_their_likes(name):
    likes = planted().likes["train"]
    items = ItemSide(pa.array(range(180)), fitted(name).scorer(), Popularity(torch.ones(180)))
    rows = strangers(60).append_column("liked", from_places(likes[:60]).cast(pa.list_(pa.int64())))
    lists = items.recommend(rows, 5).to_pandas()
    assert set(lists.source) == {"fold-in"}
    assert not likes[lists.row, lists.item_id].any()
    assert (lists.item_id % 6 == lists.row % 6).mean() > 0.6


def lists_for(items, rows, liked):
    rows = rows.append_column("liked", pa.array(liked, pa.list_(pa.int64())))
    return items.recommend(rows, 5).to_pandas().groupby("row").item_id.agg(list).tolist()


def test_a_known_user_is_ranked_on_todays_likes_as_a_new_one_is():
    recipe = fitted("default recipe")
    items = ItemSide(pa.array(range(180)), recipe.scorer(), Popularity(torch.ones(180)))
    rows = shards.to_rows(pa.array(range(3)), some_users(recipe, 3), {})
    stored = rows["likes"].to_pylist()
    moved, unchanged, _ = lists_for(items, rows, [stored[2], None, []])
    assert [moved, unchanged] == lists_for(items, strangers(2), [stored[2], stored[1]])
    assert {item % 6 for item in moved} == {2}


def test_a_trained_user_vector_stays_and_only_todays_likes_are_left_out():
    recipe = fitted("NPR")
    items = ItemSide(pa.array(range(180)), recipe.scorer(), Popularity(torch.ones(180)))
    rows = shards.to_rows(pa.array([0]), some_users(recipe, 1), {})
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
    recipe, users = fitted(name), some_users(fitted(name), 60)
    items = ItemSide(pa.array(range(180)), recipe.scorer(), Popularity(torch.ones(180)))
    pure = [np.eye(6, dtype=np.float32)] * len(recipe.data.contexts)
    wider = replace(
        items.with_items(pa.array(range(180, 186)), pure), rules=Constraints(np.arange(186) >= 180)
    )
    lists = wider.recommend(shards.to_rows(pa.array(range(60)), users, {}), 1).to_pandas()
    assert (lists.item_id - 180 == lists.row % 6).mean() > 0.8


@pytest.mark.parametrize("name", ["default recipe", "NPR", "BPR", "NCF"])
def test_a_fit_that_is_killed_resumes_from_its_checkpoint(name, tmp_path):
    epochs = []

    def fit(most):
        def report(metrics):
            epochs.append(metrics)
            if len(epochs) == most:
                raise KeyboardInterrupt

        recipe = untrained(name, planted().likes, planted().contexts)
        recipe.data = replace(recipe.data, checkpoints=checkpoints(str(tmp_path), "key", 0))
        recipe.fit_held_out(report)
        return recipe

    with pytest.raises(KeyboardInterrupt):
        fit(most=2)
    resumed = fit(most=None)
    assert epochs[2]["loss"] < epochs[1]["loss"]
    count, again = len(epochs), fit(most=None)
    assert len(epochs) == count
    assert ndcg(again, planted().likes) == pytest.approx(ndcg(resumed, planted().likes), rel=0.05)


@every_model
def test_tiny_data_gives_full_lists_and_the_seed_decides_them(name, random_likes, rng):
    train = random_likes(6, 9, density=0.4)
    likes = {"train": train, "validation": random_likes(6, 9) > train, "final": train}
    contexts = dict.fromkeys(["geo", "topic", "visual"], rng.random((9, 3), dtype=np.float32))

    def lists():
        recipe = untrained(name, likes, contexts)
        recipe.fit_held_out(lambda _: None)
        recipe.fit_all(lambda _: None)
        return top_k(recipe.scorer(), Users(recipe.user_vectors(np.arange(6)), train), train, 3)

    first, second = lists(), lists()
    assert first.lengths(6).tolist() == np.minimum(9 - train.sum(axis=1), 3).tolist()
    assert np.isfinite(first.score).all()
    assert first.score.tolist() == second.score.tolist()
