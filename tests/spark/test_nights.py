"""One warehouse over several nights. The tests run in order, and each goes on from the last."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from npr_spark.config.loading import updated
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.errors import DataError, RefusedModelError
from npr_spark.jobs.clean import clean
from npr_spark.jobs.export import export
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.rollback import rollback
from npr_spark.jobs.sample import sample
from npr_spark.jobs.similar import similar
from npr_spark.jobs.train import train
from npr_spark.jobs.withdraw import withdraw
from npr_spark.storage.warehouse import Warehouse

MODEL, K = "npr-spark-images", 5
LIKES, ITEMS = (table.to_pandas() for table in synthetic_likes(300, 150, 4500, visual=16))
ITEMS = ITEMS.assign(
    owner_id=[f"user-{n % 12:04}" for n in range(150)],
    category=np.resize(["Art > Prints", "Art >> Nudes >> Classic", "Art > Nudes of note"], 150),
    public=np.arange(150) % 5 > 0,
)[["item_id", "tags", "visual", "owner_id", "category", "public"]]
OWNER = dict(zip(ITEMS.item_id, ITEMS.owner_id, strict=True))


def lists_of(workspace, table="image_recommendations"):
    lists = defaultdict(list)
    for row in sorted(workspace.warehouse.read(table).rows.collect()):
        lists[row.user_id].append(row)
    return lists


def ids_of(lists):
    return {user: [row.item_id for row in rows] for user, rows in lists.items()}


def changed(workspace, **changes):
    return workspace.configured(**dict(updated(workspace.config, changes)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("nights")


@pytest.fixture(scope="module")
def workspace(workspace_in, folder):
    sources = {"likes": pa.Table.from_pandas(LIKES), "items": pa.Table.from_pandas(ITEMS)}
    quick = "train.epochs=2", "train.factors=8", "train.temperature=0.2", "sample.test=0.2"
    workspace = workspace_in(folder, sources, *quick, f"recommend.k={K}")
    for job in (ingest, features, sample, train, recommend):
        job(workspace)
    return workspace


@pytest.fixture(scope="module")
def first_night(workspace):
    return ids_of(lists_of(workspace))


@pytest.fixture
def csv(folder):
    def write(name, text):
        (folder / name).write_text(text)
        return str(folder / name)

    return write


def test_filters_compose_in_a_trial_that_leaves_production_alone(workspace, csv, first_night):
    assert not any(OWNER[item] == user for user, items in first_night.items() for item in items)
    shown, denied = first_night["user-0020"], "photo-0003"
    images = {
        "eligible": "public",
        "denied": csv("denied.csv", f"item_id\n{denied}\n"),
        "denied_categories": ["art > nudes"],
        "exclusions": csv(
            "not.csv",
            "user_id,item_id,owner_id\nuser-0021,,user-0002\n"
            + "".join(f"user-0020,{x},\n" for x in shown),
        ),
        "per_owner": 1,
    }
    users = [f"user-{n:04}" for n in range(40)]
    asked = {
        "table": "trial",
        "model": 1,
        "users": csv("some.csv", "\n".join(["user_id", *users, "new"])),
    }
    filters = {"images": images, "deleted_users": csv("gone.csv", "user_id\nuser-0000\n")}
    recommend(changed(workspace, recommend=asked, filters=filters))
    lists = ids_of(lists_of(workspace, "trial"))
    assert set(lists) == {*users[1:], "new"}
    assert {len({OWNER[item] for item in items}) for items in lists.values()} == {K}
    listed = ITEMS[ITEMS.item_id.isin({item for items in lists.values() for item in items})]
    assert (listed.public.all(), denied in set(listed.item_id)) == (True, False)
    assert set(listed.category) == {"Art > Prints", "Art > Nudes of note"}
    assert not set(shown) & set(lists["user-0020"])
    assert "user-0002" not in {OWNER[item] for item in lists["user-0021"]}
    assert workspace.warehouse.state("image_recommendations").data_version == 0


def test_a_half_missing_export_or_context_replaces_nothing(workspace, folder):
    LIKES[::2].to_parquet(folder / "likes.parquet")
    with pytest.raises(
        DataError, match="likes: rows kept fell from 4,500 in the last good run to 2,250"
    ):
        ingest(workspace)
    LIKES.to_parquet(folder / "likes.parquet")
    ITEMS.drop(columns="visual").to_parquet(folder / "items.parquet")
    with pytest.raises(DataError, match="items: share with visual fell from 1 "):
        ingest(workspace)
    ITEMS.drop(columns="owner_id").to_parquet(folder / "items.parquet")
    with pytest.raises(DataError, match="items: share with owner_id fell from 1 "):
        ingest(workspace)
    ITEMS.to_parquet(folder / "items.parquet")
    with pytest.raises(DataError, match="likes: rows kept fell"):
        ingest(changed(workspace, ingest={"user_share": 0.1}))
    assert workspace.warehouse.state("likes").data_version == 0
    runs = workspace.warehouse.read("runs").rows.where("job = 'ingest'").collect()
    assert Counter(run.status for run in runs) == {"good": 1, "refused": 4}


def test_the_second_night_needs_no_training(workspace, folder, first_night):
    """A photo and a user go. A new user and a new photo are twins of old ones."""
    gone, favourite = first_night["user-0030"][:2]
    twin = LIKES[LIKES.user_id == "user-0031"].assign(user_id="newcomer")
    likes = pd.concat([LIKES, twin]).query("item_id != @gone and user_id != 'user-0032'")
    likes.to_parquet(folder / "likes.parquet")
    copy = ITEMS[ITEMS.item_id == favourite].assign(item_id="fresh")
    pd.concat([ITEMS[ITEMS.item_id != gone], copy]).to_parquet(folder / "items.parquet")
    ingest(workspace)
    recommend(workspace)
    lists = lists_of(workspace)
    ids = ids_of(lists)
    assert set(lists) == set(likes.user_id)
    assert {len(items) for items in ids.values()} == {K}
    assert gone not in {item for items in ids.values() for item in items}
    assert {row.source for row in lists["newcomer"]} == {"fold-in"}
    assert len(set(ids["newcomer"]) & set(ids["user-0031"])) >= K - 1
    recent = {"images": {"eligible": "item_id = 'fresh'"}}
    recommend(changed(workspace, recommend={"table": "trial"}, filters=recent))
    scores = {user: rows[0].score for user, rows in lists_of(workspace, "trial").items()}
    fans = [scores[user] for user in likes.user_id[likes.item_id == favourite] if user in scores]
    assert np.mean(fans) > np.mean(list(scores.values()))

    similar(workspace)
    nearest = workspace.warehouse.read("similar_items").rows.where(
        "item_id = 'fresh' AND rank <= 3"
    )
    assert favourite in {row.similar_id for row in nearest.collect()}


def test_a_poor_model_is_refused_and_a_warm_one_is_promoted(workspace):
    features(workspace)
    sample(workspace)
    with pytest.raises(RefusedModelError, match=r"version 2 .* for version 1"):
        train(changed(workspace, train={"contexts": [], "neighbours": 1, "learning_rate": 1e-9}))
    assert workspace.registry.champion(MODEL).number == 1
    assert train(changed(workspace, train={"warm_start": True})) == 3
    assert len(workspace.registry.champion(MODEL).run.history("train/loss")) == 1


def test_a_rollback_restores_model_and_lists_less_what_is_denied_since(workspace, csv):
    before = ids_of(lists_of(workspace))
    recommend(workspace)
    denied = before["user-0040"][0]
    filters = {"deleted_users": csv("gone.csv", "user_id\nuser-0041\n")}
    assert (
        rollback(changed(workspace, filters=filters))
        == 1
        == workspace.registry.champion(MODEL).number
    )
    del before["user-0041"]
    assert ids_of(lists_of(workspace)) == before

    withdraw(
        changed(workspace, filters={"images": {"denied": csv("no.csv", f"item_id\n{denied}")}})
    )
    lists = lists_of(workspace)
    assert ids_of(lists) == {
        user: [x for x in items if x != denied] for user, items in before.items()
    }
    assert [(row.rank, row.model_version) for row in lists["user-0040"]] == [
        (n, 1) for n in (1, 2, 3, 4)
    ]
    with pytest.raises(DataError, match="no earlier champion"):
        rollback(workspace)


def test_a_filter_that_leaves_little_is_refused_for_new_lists_and_cuts_the_old(workspace):
    before = ids_of(lists_of(workspace))
    narrow = changed(workspace, filters={"images": {"eligible": "item_id < 'photo-0040'"}})
    with pytest.raises(DataError, match="eligible fell from 150"):
        recommend(narrow)
    assert ids_of(lists_of(workspace)) == before
    withdraw(narrow)
    cut = {user: [x for x in items if x < "photo-0040"] for user, items in before.items()}
    assert ids_of(lists_of(workspace)) == {user: items for user, items in cut.items() if items}


def test_an_export_has_one_row_for_each_user(workspace):
    (folder,) = export(changed(workspace, export={"format": "jsonl"}))
    rows = [
        json.loads(line)
        for file in Path(folder).glob("*.json")
        for line in file.read_text().splitlines()
    ]
    exported = {row["user_id"]: [entry["item_id"] for entry in row["items"]] for row in rows}
    assert (len(rows), exported) == (len(exported), ids_of(lists_of(workspace)))


def test_clean_keeps_the_rollback_target_and_what_is_not_ours(workspace, monkeypatch):
    registry, root = workspace.registry, Path(workspace.config.warehouse)
    registry.set_champion(MODEL, registry.version(MODEL, 3))
    (root / "_checkpoints").mkdir(exist_ok=True)
    old = [
        root / "_checkpoints" / f"{'0' * 32}-train-0.safetensors",
        root / "likes" / "part-old.parquet",
    ]
    for file in [*old, theirs := root / "_checkpoints" / "notes.txt"]:
        file.touch()
        os.utime(file, (0, 0))
    monkeypatch.setattr(
        Warehouse, "names", lambda self: ["likes"] if self.folder == str(root) else []
    )
    strict = changed(workspace, clean={"keep_versions": 1})
    with registry.version(MODEL, 2).run.files().local("manifest.json") as refused:
        assert refused.exists()
    (planned,) = clean(strict, dry_run=True)
    assert [row[0] for row in planned.rows] == [MODEL, "likes", "checkpoints"]
    assert all(file.exists() for file in [*old, refused])
    assert [row for row in clean(strict)[0].rows if not row[0].startswith("run ")] == planned.rows
    assert [file.exists() for file in [*old, refused, theirs]] == [False, False, False, True]
    assert rollback(workspace) == 1


def test_a_folder_that_is_not_ours_is_never_written_to(spark, workspace):
    (folder := Path(workspace.config.warehouse, "mine")).mkdir()
    (folder / "holiday.jpg").touch()
    with pytest.raises(DataError, match="did not make"):
        workspace.warehouse.write("mine", spark.range(1))
    assert [file.name for file in folder.iterdir()] == ["holiday.jpg"]
