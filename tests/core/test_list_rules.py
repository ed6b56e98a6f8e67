from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import Constraints, ItemSide
from npr_spark.ranking.scorer import Factors, Popularity, Users

ITEMS, K = 900, 12


@pytest.mark.parametrize(("owners", "per_owner"), [(None, 0), (3, 2), (40, 1), (40, 3)])
def test_rules_compose_and_lists_stay_as_full_as_they_allow(rng, random_likes, owners, per_owner):
    vectors = rng.standard_normal((ITEMS, 4), dtype=np.float32)
    users = Users(rng.standard_normal((20, 4), dtype=np.float32), random_likes(20, ITEMS))
    # One owner has nearly everything, so the first candidates run out.
    owner = owners and rng.integers(owners, size=ITEMS) * (rng.random(ITEMS) < 0.06)
    rules = Constraints(rng.random(ITEMS) < 0.7, owner, per_owner)
    items = ItemSide(
        pa.array(range(ITEMS)), Factors(torch.from_numpy(vectors)), Popularity(torch.ones(ITEMS))
    )
    rows = shards.to_rows(pa.array(range(20)), users, {}).append_column(
        "exclude", [[[1, 2, 3]] * 20]
    )
    lists = replace(items, rules=rules).recommend(rows, K).to_pandas()
    for user, liked in enumerate(users.likes.toarray()):
        expected, taken = [], Counter()
        for item in np.argsort(-(vectors @ users.vectors[user])):
            if rules.eligible[item] and not liked[item] and item not in (1, 2, 3):
                taken[whose := owner[item] if owners else item] += 1
                expected += [item] * (taken[whose] <= (per_owner or 1))
        own = lists[lists.row == user]
        assert own.item_id.tolist() == expected[:K]
        assert own["rank"].tolist() == list(range(1, len(own) + 1))


def test_similar_items_are_the_nearest_eligible_others():
    angles = torch.tensor([0.0, 0.1, 0.3, 2.0])
    scorer = Factors(torch.stack([angles.cos(), angles.sin()], dim=1) * torch.arange(1, 5)[:, None])
    items = ItemSide(
        pa.array("abcd"), scorer, Popularity(torch.ones(4)), rules=Constraints(np.arange(4) != 1)
    )
    found = items.similar(np.arange(4), 1).to_pydict()
    assert (found["item_id"], found["similar_id"]) == (["a", "c", "d"], ["c", "a", "c"])
