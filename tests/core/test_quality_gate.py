"""The gates of `train`, on stored checkpoints of synthetic likes in which groups share a taste."""

import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from npr_spark.config.nightly import Gates
from npr_spark.config.schema import Evaluate
from npr_spark.core.arrays import indicator
from npr_spark.evaluation.checkpoints import Checkpoint
from npr_spark.evaluation.gate import (
    failure_against_champion,
    failure_against_popular,
)
from npr_spark.fitting.held_out_scores import SCORES_FILE, Sample, held_out_scores, score_version
from npr_spark.fitting.promotion import judge
from npr_spark.ids import bucket_of
from npr_spark.models.attribute_lifts import AttributeLifts
from npr_spark.models.hybrid.blend import Blend
from npr_spark.models.hybrid.signal import Taste
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.ranking.scorer import Factors, Popularity, Users
from npr_spark.storage.model_files import ModelFiles
from npr_spark.storage.registry import Version

USERS, ITEMS, GROUPS = 400, 300, 10
GOOD = np.eye(GROUPS, dtype=np.float32)[np.arange(ITEMS) % GROUPS]
POOR = np.random.default_rng(0).standard_normal(GOOD.shape, dtype=np.float32)
ACCEPT = "To accept it, train with gates.tolerance=1"


def split(seed=0):
    """Each user likes 14 items of their group. The seed decides the part of each like."""
    liked = np.random.default_rng(0).random((USERS, ITEMS // GROUPS)).argsort()[:, :14]
    items = liked * GROUPS + np.arange(USERS)[:, None] % GROUPS
    parts = np.split(np.random.default_rng(seed).permuted(items, axis=1), [12, 13], axis=1)
    return [
        indicator(np.arange(USERS).repeat(part.shape[1]), part.ravel(), (USERS, ITEMS))
        for part in parts
    ]


def scorer(vectors):
    """The default recipe's scorer, which ranks by these vectors alone."""
    rows, pooling = torch.from_numpy(vectors), torch.ones(len(vectors))
    return Blend.of(
        {"latent": Taste(reason="latent", start_weight=4, vectors=rows, pooling=pooling)}
    )


@pytest.fixture
def store(tmp_path):
    """Stores a checkpoint for the first so many users, as the next version."""

    def store(vectors, users=USERS, seed=0, buckets=1, id_type="int64"):
        number = len(list(tmp_path.iterdir())) + 1
        folder = tmp_path / str(number)
        item_ids = pa.array(range(len(vectors))).cast(id_type)
        popularity = Popularity(torch.ones(len(vectors)))
        ItemSide(item_ids, scorer(vectors), popularity).save(folder / ITEM_SIDE)
        Manifest(buckets, users, len(vectors), id_type, id_type, 20, "").save(folder)
        train, validation, test = (part[:users] for part in split(seed))
        ids, unseen = pa.array(range(users)).cast(id_type), {"validation": validation, "test": test}
        rows = shards.to_rows(ids, Users.from_likes(train), unseen)
        (folder / "users").mkdir()
        for bucket in range(buckets):
            own = [bucket_of(user, buckets) == bucket for user in range(users)]
            pq.write_table(rows.filter(own), folder / shards.shard_file(bucket))
        files = ModelFiles(str(folder), "")
        run = SimpleNamespace(files=lambda name=None: files, folder=lambda _: nullcontext(folder))
        return Version(number, run)

    return store


def settings(evaluate=None, **gates):
    return SimpleNamespace(gates=Gates(**gates), evaluate=evaluate or Evaluate())


def refusal(version, champion, **gates):
    return judge(version, champion, settings(**gates))[1]


def scores_of(version, previous, **evaluate):
    registry = SimpleNamespace(image_model="", replaced_by=lambda *_: previous)
    return held_out_scores(registry, version, Evaluate(**evaluate))


def ndcgs(version, previous):
    scores = scores_of(version, previous)
    return [scores.metrics(ranker, 20)["ndcg"] for ranker in scores.rankers]


def test_the_gate_stores_the_scores_that_it_judged_by(store, tmp_path):
    champion, version = store(POOR), store(GOOD)
    figures, _ = judge(version, champion, settings())
    for folder in ("1", "2"):  # so that nothing can be scored again
        shutil.rmtree(tmp_path / folder / "users")
    scores = scores_of(version, champion)
    assert scores.rankers == ["version 2", "version 1 (previous)", "most popular"]
    assert figures == {f"NDCG of {x}": scores.means(x, 20, ITEMS)["ndcg"] for x in scores.rankers}
    assert len(scores_of(version, champion, max_users=30, k=[3])) == 30


def test_a_version_is_scored_again_if_the_stored_scores_do_not_serve(store, tmp_path, monkeypatch):
    monkeypatch.setattr("npr_spark.fitting.held_out_scores.GATE_USERS", 150)
    champion, version = store(POOR), store(GOOD)
    judge(version, champion, settings(Evaluate(max_users=10)))
    stored = scores_of(version, champion, max_users=150)
    assert len(pq.read_table(tmp_path / "2" / SCORES_FILE)) == len(stored) == 150
    assert len(scores_of(version, champion, max_users=300)) == 300
    longer = scores_of(version, champion, max_users=150, k=[50])
    assert len(longer.listed("version 2", 50)) == 150 * 50
    assert longer.means("version 2", 20, ITEMS) == stored.means("version 2", 20, ITEMS)
    (tmp_path / "2" / SCORES_FILE).unlink()  # as in a version of an earlier release
    assert scores_of(version, champion, max_users=150).table.equals(stored.table)


def test_a_large_catalog_gets_fewer_users_unless_more_are_asked_for(store, monkeypatch):
    monkeypatch.setattr("npr_spark.fitting.held_out_scores.MOST_PAIRS", 320 * ITEMS)
    version = store(GOOD)
    assert len(scores_of(version, None)) == 320
    assert len(scores_of(version, None, max_users=350)) == 350


def test_a_version_with_no_test_likes_has_no_scores(store, tmp_path):
    champion, version = store(GOOD), store(GOOD)
    shard = tmp_path / "2" / shards.shard_file(0)
    pq.write_table(pq.read_table(shard).slice(0, 0), shard)
    assert refusal(version, champion).startswith("only 0 users have test likes")
    assert judge(version, None, settings()) == ({}, None)
    assert len(scores_of(version, None)) == 0


def test_as_many_shards_are_read_as_the_sample_needs(store, tmp_path):
    champion, poor = store(GOOD, buckets=3), store(POOR, buckets=8)
    first = tmp_path / "2" / shards.shard_file(0)
    rows = pq.read_table(first)
    pq.write_table(rows.slice(0, 0), first)
    assert f"its NDCG on {USERS - len(rows)} users is" in refusal(poor, champion)
    (tmp_path / "2" / shards.shard_file(7)).unlink()
    assert len(score_version(poor, champion, Sample(120, 20)).scores) == 120


@pytest.mark.parametrize(
    ("then", "now"), [("int64", "int64"), ("int64", "string"), ("string", "int64")]
)
def test_a_champion_that_knows_fewer_users_is_given_their_likes(store, then, now):
    champion = store(GOOD, users=50, seed=0, id_type=then)
    ours, theirs, popular = ndcgs(store(GOOD, id_type=now), champion)
    assert len(ours) == USERS
    assert theirs.tolist() == ours.tolist()
    assert theirs.mean() > 3 * popular.mean()


def test_a_champion_lists_no_item_that_has_left_the_catalog(store):
    champion = store(np.vstack([GOOD, 2 * GOOD]))
    ours, theirs, _ = ndcgs(store(GOOD), champion)
    assert theirs.tolist() == ours.tolist()


def test_a_champion_gets_the_attributes_of_new_users():
    lifts = AttributeLifts(pa.array(["a=0", "a=1"]), torch.from_numpy(GOOD[:, :2]))
    items = ItemSide(pa.array(range(ITEMS)), scorer(GOOD), Popularity(torch.ones(ITEMS)), lifts)
    rows = pa.table({"vector": [[0.0, 1.0], [0.0, 0.0]], "likes": [[7, 3], []]})
    told = Checkpoint("ours", items, rows).user_inputs()
    assert told["attributes"].to_pylist() == [["a=1"], []]
    assert told["liked"].to_pylist() == [[7, 3], []]


def test_a_collapse_is_refused_though_the_model_is_as_good(store):
    champion, collapsed = store(GOOD), store(GOOD, users=60)
    assert refusal(collapsed, champion) == (
        "only 60 users have test likes that neither it nor version 1 has seen, "
        f"too few to compare them. {ACCEPT}"
    )
    assert refusal(collapsed, champion, tolerance=1) is None
    assert refusal(collapsed, None) is None


def test_a_site_that_was_always_small_is_judged_on_the_users_that_it_has(store):
    champion = store(GOOD, users=40)
    assert refusal(store(GOOD, users=35), champion) is None
    assert refusal(store(POOR, users=45), champion).startswith("its NDCG on 45 users")


def test_a_like_that_a_champion_of_another_split_has_seen_is_no_test_like(store):
    champion, version = store(GOOD, seed=1), store(GOOD)
    unseen = (split(0)[2] * split(1)[2]).nnz
    assert refusal(version, champion).startswith(f"only {unseen} users have test likes")
    assert refusal(version, champion, tolerance=1) is None
    assert len(scores_of(version, champion)) == USERS  # `evaluate` still gets every test like
    unpersonal = store(np.ones_like(GOOD))
    assert refusal(unpersonal, champion, tolerance=1).endswith("gates.beat_popular=false")


@pytest.mark.parametrize(
    "name", ["", "manifest.json", "users/0.parquet", "item_side/scorer/arrays.safetensors"]
)
def test_a_champion_that_cannot_be_read_is_no_pass(store, tmp_path, name):
    champion, version = store(GOOD), store(GOOD)
    if name:
        (tmp_path / "1" / name).write_text("damaged")
    else:
        shutil.rmtree(tmp_path / "1")
    found = refusal(version, champion)
    assert "the files of version 1 cannot be read" in found
    assert found.endswith(ACCEPT)
    assert refusal(version, champion, tolerance=1) is None
    assert scores_of(version, champion).rankers == ["version 2", "most popular"]
    (tmp_path / "2" / SCORES_FILE).unlink()
    assert scores_of(version, champion).rankers == ["version 2", "most popular"]


@pytest.mark.parametrize(
    ("users", "champion", "passes"),
    [
        (200, lambda ours: 1.04 * ours, True),
        (200, lambda ours: 1.1 * ours, False),
        (200, lambda ours: 1.08 * ours[::-1], True),
        (60, lambda ours: 1.08 * ours[::-1], False),
        (60, lambda ours: 0 * ours, True),
    ],
    ids=["within tolerance", "worse", "may be chance", "too few to blame chance", "no hit"],
)
def test_a_loss_to_the_champion_passes_only_if_small_or_doubtful(rng, users, champion, passes):
    ours = rng.exponential(size=users)
    assert (failure_against_champion(ours, champion(ours), "it", users, 0.05) is None) == passes


@pytest.mark.parametrize(("users", "ours", "theirs"), [(0, 0, 0), (500, 4, 3), (500, 2, 12)])
def test_few_hits_are_no_pass(users, ours, theirs):
    ours, theirs = (1.0 * (np.arange(users) < hits) for hits in (ours, theirs))
    assert failure_against_champion(ours, theirs, "it", users, 0.05)


def test_a_model_has_to_beat_the_most_popular_items_where_there_are_users_to_tell():
    assert failure_against_popular(np.ones(100), np.ones(100))
    assert not failure_against_popular(np.ones(100), np.full(100, 0.9))
    assert not failure_against_popular(np.ones(99), np.ones(99))


def test_a_weight_that_is_not_a_number_is_noticed():
    assert Factors(torch.ones(2, 2)).is_finite()
    assert not Factors(torch.tensor([[1.0, torch.nan]])).is_finite()
