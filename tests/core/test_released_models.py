"""Models of synthetic likes that earlier releases stored, beside the lists that they gave then."""

import json
from pathlib import Path

import pandas as pd
import pytest

from npr_spark.serving.images import ImageRecommender

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(
    "name", ["format-1/default", "format-1/paper", "format-2/default", "format-2/paper"]
)
def test_a_released_model_gives_the_same_lists(name):
    lists = json.loads((RELEASED / name / "lists.json").read_text())
    users = pd.DataFrame({"user_id": range(len(lists))})
    assert ImageRecommender(RELEASED / name).predict(users)["item_ids"].tolist() == lists
