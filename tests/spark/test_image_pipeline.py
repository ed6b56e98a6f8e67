"""From files to lists, with real Spark, Delta, Petastorm and MLflow."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from benchmarks import processes
from benchmarks.servers import BIN, environment
from npr_spark.config import load_config
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.errors import DataError
from npr_spark.features.contexts import Regions
from npr_spark.jobs.evaluate import evaluate
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import train
from npr_spark.models.hybrid.latent_network import LatentNetwork
from npr_spark.storage.jvm import DELTA_PACKAGE
from npr_spark.workspace import Workspace

K, ITEMS, NO_LIKES, FAN = 5, 120, "007", "likes nearly everything"
MODEL = "npr-spark-images"
QUICK = [
    f"recommend.k={K}",
    "train.epochs=3",
    "train.factors=16",
    "sample.test=0.2",
    "gates.beat_popular=false",
]


def has_private_network():
    command = [*processes.LOOPBACK_ONLY, "true"]
    return bool(shutil.which(command[0])) and not subprocess.run(command).returncode


def lists_of(workspace):
    lists = defaultdict(list)
    table = workspace.warehouse.read("image_recommendations").rows
    for row in sorted(table.collect()):
        lists[row.user_id].append(row)
    return lists


def liked_by(workspace):
    liked = defaultdict(set)
    for row in workspace.warehouse.read("likes").rows.collect():
        liked[row.user_id].add(row.item_id)
    return liked


@pytest.fixture(scope="module")
def workspace(workspace_in, tmp_path_factory):
    likes, items = synthetic_likes(users=200, items=ITEMS, likes=2400, visual=32)
    fan = pa.table({"user_id": [FAN] * (ITEMS - 2), "item_id": items["item_id"][2:]})
    items = items.append_column("image", items["item_id"])  # not read, since `visual` is given
    no_context = pa.table({"item_id": items["item_id"][:10]})
    sources = {
        "likes": pa.concat_tables([likes, fan]),
        "items": pa.concat_tables([no_context, items[10:]], promote_options="default"),
        "users": pa.table({"user_id": [NO_LIKES, FAN]}),
    }
    workspace = workspace_in(tmp_path_factory.mktemp("images"), sources, *QUICK)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("npr_spark.jobs.sample.LIKES_PER_BUCKET", 1000)
        for job in (ingest, features, sample, train, recommend):
            job(workspace)
    return workspace


def test_every_user_gets_min_k_eligible_items_that_they_have_not_liked(workspace):
    lists, liked = lists_of(workspace), liked_by(workspace)
    assert set(lists) == {*liked, NO_LIKES}
    for user, rows in lists.items():
        assert [row.rank for row in rows] == list(range(1, 3 if user == FAN else K + 1))
        assert [row.score for row in rows] == sorted((row.score for row in rows), reverse=True)
        assert len({row.item_id for row in rows} - liked[user]) == len(rows)
        assert {row.source for row in rows} == {"fallback" if user == NO_LIKES else "model"}
    assert rows[0].__fields__ == [
        "user_id", "rank", "item_id", "score", "source", "model_version", "generated_at",
    ]  # fmt: skip


def test_the_fallback_counts_every_like(workspace):
    counts = pd.Series(
        [item for items in liked_by(workspace).values() for item in items]
    ).value_counts()
    assert [row.score for row in lists_of(workspace)[NO_LIKES]] == counts[:K].tolist()


def test_evaluate_scores_the_held_out_likes_beside_the_baseline(workspace):
    metrics = evaluate(workspace).images
    assert metrics["model", 10]["ndcg"] > metrics["popular", 10]["ndcg"]

    split = workspace.warehouse.read("split").rows.toPandas()
    counts = split[split.split == "train"].item_id.value_counts()
    popular = sorted(set(split.item_id), key=lambda item: (-counts.get(item, 0), item))
    recalls, shown = [], set()
    for _, likes in split.groupby("user_id"):
        if test := set(likes.item_id[likes.split == "test"]):
            known = set(likes.item_id) - test
            top = [item for item in popular if item not in known][:10]
            recalls.append(len(test.intersection(top)) / len(test))
            shown.update(top)
    assert metrics["popular", 10]["recall"] == pytest.approx(sum(recalls) / len(recalls))
    assert metrics["popular", 10]["coverage"] == len(shown) / ITEMS


def test_the_run_records_settings_epochs_table_versions_and_transforms(workspace):
    run = workspace.registry.version(MODEL, 1).run
    params = run.client.get_run(run.id).data.params
    reader = "petastorm" if find_spec("petastorm") else "arrow"
    expected = {"reader": reader, "contexts": "geo,nearby,topic,visual"}
    expected["version.tuples"] = str(workspace.warehouse.read("tuples").version)
    assert expected.items() <= params.items()
    assert sorted(m.step for m in run.client.get_metric_history(run.id, "train/loss")) == [1, 2, 3]
    with run.files().local("contexts/geo.safetensors") as file:
        assert len(Regions.from_bytes(file.read_bytes()).centres) > 1
    with run.files("model").local(".") as folder:
        stored = {path.suffix for path in (folder / "data").rglob("*.*")}
        assert stored == {".json", ".parquet", ".safetensors"}
        assert not list(folder.rglob("*.pkl"))


def test_the_champion_gives_the_same_lists_in_a_clean_process(workspace, tmp_path):
    lists = lists_of(workspace)
    users = [*sorted(lists, reverse=True), FAN]
    program = f"""
import json, sys, mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model("models:/{MODEL}@champion")
print(json.dumps(model.predict(pandas.DataFrame({{"user_id": {users}}}))["item_ids"].tolist()))
assert "model/code" in sys.modules["npr_spark"].__file__ and "delta" not in sys.modules
assert model.metadata.get_output_schema().input_names() == ["item_ids", "scores"]
"""
    tracked = environment(MLFLOW_TRACKING_URI=workspace.config.tracking_uri())
    served = subprocess.check_output([sys.executable, "-c", program], env=tracked, cwd=tmp_path)
    assert json.loads(served) == [[row.item_id for row in lists[user]] for user in users]


def test_the_registered_model_takes_k(workspace):
    model = mlflow.pyfunc.load_model(workspace.registry.version(MODEL, 1).run.files("model").uri)
    answer = model.predict(pd.DataFrame({"user_id": [NO_LIKES, FAN]}), {"k": 3})
    assert answer["item_ids"].map(len).tolist() == [3, 2]


def submit(workspace, *options, overrides=()):
    command = [
        *(BIN / "spark-submit", "--master", "local[2]", *options),
        *("--driver-java-options", "-XX:TieredStopAtLevel=1"),
        Path(__file__).parents[2] / "jobs" / "recommend.py",
        *("--config", Path(workspace.config.warehouse).with_name("config.yaml"), *overrides),
    ]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def test_spark_submit_runs_a_job_with_its_own_settings(workspace):
    before = workspace.warehouse.read("image_recommendations").version
    overrides = *QUICK, "spark.spark.master=overridden"
    done = submit(workspace, "--packages", DELTA_PACKAGE, overrides=overrides)
    assert done.returncode == 0, done.stdout[-3000:]
    assert workspace.warehouse.read("image_recommendations").version > before


def test_spark_submit_without_delta_fails_and_names_the_package(workspace):
    done = submit(workspace)
    assert (done.returncode, f"--packages {DELTA_PACKAGE}" in done.stdout) == (1, True)


@pytest.mark.skipif(not has_private_network(), reason="it needs a network of loopback alone")
def test_two_workers_learn_what_one_does_and_store_every_users_shard(workspace):
    config = Path(workspace.config.warehouse).with_name("config.yaml")
    processes.run(
        config, "train", *QUICK, "train.workers=2", "spark.spark.master=local[2]",
        "mlflow.image_model=two", prefix=processes.LOOPBACK_ONLY,
    )  # fmt: skip
    two, one = (workspace.registry.version(name, 1).run.files() for name in ("two", MODEL))
    assert [two.shard(n) for n in range(3)] == [one.shard(n) for n in range(3)]
    ours, theirs = two.item_side(), one.item_side()
    assert ours.popularity.like_counts.equal(theirs.popularity.like_counts)

    # The distances between items have to agree by more than their shared random start explains.
    torch.manual_seed(workspace.config.seed)
    start = LatentNetwork(ITEMS, 16).item_table.detach()
    learned = [side.scorer.signals["latent"].vectors for side in (ours, theirs)]
    alike = torch.stack([torch.pdist(vectors) for vectors in (start, *learned)]).corrcoef()
    assert alike[1, 2] - alike[0, 1] * alike[0, 2] > 0.25


@pytest.mark.parametrize(
    "setting", ["train.extra_signals=[tests.toys.NextItem]", "train.recipe=tests.toys.Album"]
)
def test_a_class_from_outside_goes_through_the_jobs(workspace, setting):
    name = setting.partition("=")[0].replace(".", "_")
    short = ["train.epochs=1", "train.temperature=0.2"] if "signals" in setting else []
    overrides = [setting, *short, "sample.test=0.2", "gates.beat_popular=false"]
    config = load_config(
        Path(workspace.config.warehouse).with_name("config.yaml"),
        [*overrides, f"mlflow.image_model={name}", f"recommend.table={name}"],
    )
    outside = Workspace(workspace.spark, config)
    train(outside)
    recommend(outside)
    user = min(liked_by(workspace).keys() - {FAN})
    listed = outside.warehouse.read(name).to_arrow(where={"user_id": [user]}).sort_by("rank")
    files = outside.registry.version(name, 1).run.files()
    items, rows = files.item_side(), files.rows_of([user])
    assert listed["item_id"].to_pylist() == items.recommend(rows, 20)["item_id"].to_pylist()
    parts = items.scorer.parts(items.users(rows), np.arange(ITEMS)[None])
    assert parts["next in album"].any()


def test_a_second_night_with_the_paper_recipe_and_integer_ids(workspace_in, tmp_path):
    top = 2**63 - 1
    pairs = [(top - u, top - i) for u in range(20) for i in range(12) if (u + i) % 3 == 0]
    settings = ["train.recipe=paper", "train.epochs=2", "train.factors=4", "recommend.k=3"]

    def with_likes(pairs):
        users, items = zip(*pairs, strict=True)
        return workspace_in(
            tmp_path,
            {
                "likes": pa.table(
                    {"user_id": users, "item_id": items, "timestamp": range(len(users))}
                )
            },
            *settings,
        )

    workspace = with_likes(pairs)
    for job in (ingest, features, sample, train, recommend):
        job(workspace)
    first = lists_of(workspace)
    assert set(first) == {user for user, _ in pairs}
    drawn = workspace.warehouse.read("tuples").rows.where("stage = 'final'").count()
    assert drawn == 5 * 10 * len(pairs)

    # A user likes their top item, a new user comes, and a new item shifts every index.
    workspace = with_likes([*pairs, (top, first[top][0].item_id), (1, top), (1, 1)])
    ingest(workspace)
    with pytest.raises(DataError, match=r"different runs of ingest\. Run sample again"):
        train(workspace)
    recommend(workspace)
    second = lists_of(workspace)
    assert [r.item_id for r in second[top][:2]] == [r.item_id for r in first[top][1:]]
    assert [r.item_id for r in second[top - 1]] == [r.item_id for r in first[top - 1]]
    assert [r.source for r in second[1]] == ["fold-in"] * 3
