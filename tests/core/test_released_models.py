"""Models of synthetic likes that commit d82e441 stored, beside the lists that they gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest

from npr_spark.errors import DataError
from npr_spark.models.versions.manifest import Manifest
from npr_spark.serving.images import ImageRecommender

RELEASED = Path(__file__).parents[1] / "released" / "models-3"


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_released_model_gives_the_same_lists(recipe):
    lists = json.loads((RELEASED / recipe / "lists.json").read_text())
    model = ImageRecommender(RELEASED / recipe)
    users = pd.DataFrame({"user_id": range(len(lists["known"]))})
    assert model.predict(users)["item_ids"].tolist() == lists["known"]
    assert model.predict(pd.DataFrame({"liked": [[0, 3, 6]]}))["item_ids"].tolist() == lists["new"]


@pytest.mark.parametrize(("number", "advice"), [(1, "Run train"), (2, "Run train"), (4, "Upgrade")])
def test_another_format_is_refused(tmp_path, number, advice):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": number}))
    with pytest.raises(DataError, match=f"has format {number}, .* reads 3. {advice}"):
        Manifest.load(tmp_path)
