"""`experiment`, `tune` and `compare`, and each recipe through the registry."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from npr_spark.config import load_config
from npr_spark.config.train import Train
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.errors import DataError
from npr_spark.experiments import paper_grid
from npr_spark.experiments.comparing import hold_out
from npr_spark.experiments.trials import Trials
from npr_spark.jobs.compare import compare
from npr_spark.jobs.experiment import experiment
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import train
from npr_spark.jobs.tune import tune
from npr_spark.transforms.split import with_parts

LIKES, ITEMS = synthetic_likes(users=150, items=80, likes=1800, visual=8)
TINY = [
    "train.epochs=2",
    "train.factors=8",
    "recommend.k=5",
    "gates={beat_popular: false, tolerance: 1}",
]


def runs(workspace):
    client = workspace.registry.client
    return client.search_runs([client.get_experiment_by_name("npr-spark").experiment_id])


def left_production_alone(workspace):
    folders = {path.name[0] for path in Path(workspace.config.warehouse).iterdir()}
    return folders == {"_"} and not workspace.registry.client.search_registered_models()


def test_each_baseline_goes_through_the_registry_and_the_recommend_job(workspace_in, tmp_path):
    settings = "train.recipe=bpr", "sample.draws_per_like=1"
    workspace = workspace_in(tmp_path, {"likes": LIKES}, *TINY, *settings)
    ingest(workspace)
    sample(workspace)
    liked = set(zip(*LIKES.to_pydict().values(), strict=True))
    for recipe in ("bpr", "ncf", "mlp"):  # they share their tuples
        each = workspace.configured(train=Train(recipe=recipe, epochs=1, factors=4))
        version = train(each)
        recommend(each)
        rows = each.warehouse.read("image_recommendations").to_arrow().to_pylist()
        assert {(row["model_version"], row["source"]) for row in rows} == {(version, "model")}
        assert len({(row["user_id"], row["item_id"]) for row in rows} - liked) == 150 * 5


def test_an_experiment_resumes_where_it_stopped(workspace_in, tmp_path, monkeypatch):
    brief = {
        recipe: {"epochs": 1, "factors": 4} for recipe in ("default", "paper", "bpr", "ncf", "mlp")
    }
    preset = replace(paper_grid.PRESETS["quick"], train=brief, footnotes=True)
    monkeypatch.setitem(paper_grid.PRESETS, "quick", preset)
    sources = {"likes": LIKES, "items": ITEMS.select(["item_id", "tags"])}
    workspace = workspace_in(
        tmp_path, sources, "experiment.preset=quick", "features.topic.dimensions=8"
    )
    fitted, metrics_of = [], Trials.metrics

    def interrupted_once(trials, config, report):
        fitted.append(config)
        if len(fitted) == 4:
            raise KeyboardInterrupt
        return metrics_of(trials, config, report)

    monkeypatch.setattr(Trials, "metrics", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        experiment(workspace)
    found = experiment(workspace)

    # With one context, C-NPR is TNPR. A curve's point with the usual tuples is NPR or BPR.
    models = len(paper_grid.paper_grid(preset, ["topic"])) - 4
    assert (len(fitted), fitted[3]) == (models + 1, fitted[4])
    (parent,) = (run for run in runs(workspace) if "mlflow.parentRunId" not in run.data.tags)
    done = [run for run in runs(workspace) if run.info.status == "FINISHED" and run != parent]
    done = [run for run in done if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    assert len(done) == models
    metrics = done[0].data.metrics
    assert metrics["recall_at_10_low"] < metrics["recall_at_10"] < metrics["recall_at_10_high"]
    assert [table.title.split(":")[0] for table in found[1:-2]] == [
        "Figures 8 and 9", "Table 2", "Table 3", "Table 4", "Table 5", "Footnotes",
    ]  # fmt: skip
    assert "Figure 10" in Path(workspace.config.warehouse, "_experiment/quick.html").read_text()
    assert left_production_alone(workspace)


def test_tuning_sees_no_test_like_and_writes_a_config_with_the_best(workspace_in, tmp_path):
    settings = "train.recipe=bpr", "sample.test=0.2", "tune.space={learning_rate: [1.0e-6, 0.05]}"
    workspace = workspace_in(
        tmp_path, {"likes": LIKES}, *TINY, *settings, "train.learning_rate=1e-7"
    )
    (trials,) = tune(workspace)
    assert (len(trials.rows), trials.rows[0][0]) == (3, "learning_rate=0.05")
    tuned = load_config(Path(workspace.config.warehouse, "_tune/tuned.yaml"))
    assert tuned == workspace.config.model_copy(update={"train": tuned.train})
    assert tuned.train.model_extra == {"epochs": 2, "factors": 8, "learning_rate": 0.05}

    likes = workspace.spark.createDataFrame(LIKES)
    parts = with_parts(likes, validation=0.1, test=0.2, seed=0, latest=False)
    seen = workspace.namespace("tune").warehouse.read("split").rows.select(*likes.columns)
    allowed = parts.where("split != 'test'").select(*likes.columns)
    assert sorted(seen.collect()) == sorted(allowed.collect())
    assert left_production_alone(workspace)


def test_compare_scores_everyone_on_the_likes_after_the_cutoff(workspace_in, tmp_path):
    day = np.random.default_rng(0).integers(1, 11, len(LIKES))
    day[np.asarray(LIKES["user_id"]) == "user-0000"] = 10  # a newcomer
    times = pa.array([datetime(2020, 1, n, tzinfo=UTC) for n in day])
    later = LIKES.filter(day >= 9)
    pq.write_table(
        later.append_column("rank", pa.array(range(len(later)))), tmp_path / "oracle.parquet"
    )
    settings = [
        "compare.cutoff=2020-01-09",
        "compare.lists.oracle=oracle.parquet",
        "compare.als={rank: 4, iterations: 2}",
        "compare.als.candidates=[{alpha: 1, reg_param: 1}, {alpha: 9, reg_param: 1}]",
    ]
    sources = {"likes": LIKES.append_column("timestamp", times)}
    workspace = workspace_in(tmp_path, sources, *TINY, *settings)
    overall, by_activity = compare(workspace)
    assert f"{len(later['user_id'].unique())} users" in overall.title
    ndcg = {row[0]: row[3].value for row in overall.rows}
    assert ndcg.pop("oracle") == pytest.approx(1)
    assert list(ndcg) == ["npr-spark", "most popular", "MLlib ALS"]
    assert all(0.04 < value < 0.5 for value in ndcg.values())
    assert overall.rows[-1][-1].high < 0
    assert by_activity.rows[0][0] == "0"
    assert workspace.namespace("compare").warehouse.read("split").count() == (day < 9).sum()
    assert left_production_alone(workspace)

    with pytest.raises(DataError, match="no like comes after the split"):
        hold_out(workspace.namespace("compare"))  # whose likes now end at the cutoff
