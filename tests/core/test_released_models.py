"""Models of synthetic likes that commit d82e441 stored, beside the lists that they gave then."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from npr_spark.errors import DataError
from npr_spark.models import Hybrid
from npr_spark.models.base import WarmStart
from npr_spark.models.migration import load_item_side
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.ranking.reasons import reasons
from npr_spark.serving.images import ImageRecommender

RELEASED = Path(__file__).parents[1] / "released" / "models-3"


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_released_model_gives_the_same_lists(recipe):
    lists = json.loads((RELEASED / recipe / "lists.json").read_text())
    model = ImageRecommender(RELEASED / recipe)
    users = pd.DataFrame({"user_id": range(len(lists["known"]))})
    assert model.predict(users)["item_ids"].tolist() == lists["known"]
    assert model.predict(pd.DataFrame({"liked": [[0, 3, 6]]}))["item_ids"].tolist() == lists["new"]


def opened(name):
    folder = RELEASED / name
    items = load_item_side(folder / ITEM_SIDE, Manifest.load(folder))
    return items, pq.read_table(folder / "users" / "0.parquet")


@pytest.mark.parametrize("name", ["default-indexed", "bpr", "ncf"])
def test_a_migrated_model_gives_the_same_scores_and_reasons(name, tmp_path):
    answers, (items, rows) = (
        json.loads((RELEASED / name / "answers.json").read_text()),
        opened(name),
    )
    items.save(tmp_path / ITEM_SIDE)
    asked = {"known": (ItemSide.load(tmp_path / ITEM_SIDE), rows[:6])}
    if "contexts" in answers:
        given = {"liked": [[0, 4, 9], None], "attributes": [["group=1"], ["group=2"]]}
        new = rows.select(["vector", "likes"]).take(pa.nulls(2, pa.int32()))
        asked["new"] = items, pa.table(dict(zip(new.column_names, new, strict=True)) | given)
        contexts = {context: np.float32(x) for context, x in answers["contexts"].items()}
        wider = items.with_items(pa.array(range(120, 126)), contexts)
        asked["new items"] = replace(wider, rules=Constraints(np.arange(126) >= 120)), rows[:6]
    for question, (side, users) in asked.items():
        lists = side.recommend(users, 5).to_pydict()
        assert lists["item_id"] == answers[question]["items"]
        assert lists["score"] == pytest.approx(answers[question]["scores"], abs=1e-4)
    listed = (np.array(answers["known"][column][:5]) for column in ("items", "scores"))
    added = reasons(items.scorer, items.users(rows[:1]), *listed).added
    assert added == {key: pytest.approx(x, abs=1e-4) for key, x in answers["reasons"].items()}


def test_format_4_still_opens():
    """It names its classes by import path, so moving one needs a migration."""
    migrated, rows = opened("default-indexed")
    stored = ItemSide.load(RELEASED.with_name("item-side-4"))
    assert stored.recommend(rows, 5) == migrated.recommend(rows, 5)


def test_a_released_model_is_a_warm_start_whose_weights_keep_their_signals():
    items, rows = opened("default-indexed")
    likes, model = items.users(rows).likes, Hybrid(factors=4, device="cpu")
    users = pa.table(
        {"user_id": range(120), "attributes": [[f"group={n % 4}"] for n in range(120)]}
    )
    contexts = {"topic": np.ones((120, 4)), "visual": np.ones((120, 3))}
    data = model.training_data(likes, None, users, contexts=contexts, validation=0)
    start = WarmStart(items, {"temperature": 0.1, "validated_at_likes": likes.nnz})
    list(model.fit_stages(data, start=start))
    assert model.blend.mean_weights() == items.scorer.mean_weights()
    assert model.blend.half_life == 8
    assert len(model.recommend([0], 5)) == 5


@pytest.mark.parametrize(("number", "advice"), [(1, "Run train"), (2, "Run train"), (5, "Upgrade")])
def test_another_format_is_refused(tmp_path, number, advice):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": number}))
    with pytest.raises(DataError, match=f"has format {number}, .* reads 3 to 4. {advice}"):
        Manifest.load(tmp_path)
