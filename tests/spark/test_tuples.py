from collections import Counter
from datetime import timedelta
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest

from npr_spark.ids import bucket_of
from npr_spark.storage.homes import Subfolders
from npr_spark.storage.parquet_files import read_with_arrow, read_with_petastorm
from npr_spark.storage.warehouse import Warehouse
from npr_spark.training.splits import KNOWN, PARTS, POSITIVES
from npr_spark.training.tuple_draws import TupleRule
from npr_spark.transforms.split import numbered, with_parts
from npr_spark.transforms.tuples import like_tuples, pair_tuples

BUCKETS, ITEMS = 3, 30


@pytest.fixture(scope="module")
def likes(spark):
    user, item = np.nonzero(np.random.default_rng(0).random((80, ITEMS)) < 0.4)
    return spark.createDataFrame(pa.table({"user_id": [f"é{u}" for u in user], "item_id": item}))


def split_of(likes, seed=0, latest=False):
    items = likes.sparkSession.range(ITEMS).selectExpr("id AS item_id", "int(id) AS item")
    parted = with_parts(likes, validation=0.2, test=0.1, seed=seed, latest=latest)
    return numbered(parted, items, BUCKETS)


def pairs_of(split, seed=0):
    sizes = {f"{stage}_{what}": 1 for stage in POSITIVES for what in ("likes", "users")}
    return sorted(pair_tuples(split, BUCKETS, ITEMS, TupleRule(sizes, 6, 10, seed)).collect())


def test_a_like_keeps_its_part_when_other_likes_come_and_go(likes):
    def parts(likes, seed=0):
        return {(r.user_id, r.item_id, r.split) for r in split_of(likes, seed).collect()}

    whole = parts(likes)
    shares = {name: n / len(whole) for name, n in Counter(part for *_, part in whole).items()}
    assert shares == pytest.approx({"train": 0.7, "validation": 0.2, "test": 0.1}, abs=0.04)
    assert parts(likes.where("item_id % 2 = 0")) < whole
    assert parts(likes, seed=1) != whole


def test_with_recency_each_users_latest_likes_are_held_out(likes):
    rows = split_of(likes.withColumn("timestamp", likes.item_id), latest=True).toPandas()
    assert (rows.later == rows.groupby("user").item.rank(ascending=False) - 1).all()
    in_order = rows.sort_values("item").assign(part=lambda r: r.split.map(PARTS.index))
    assert in_order.groupby("user").part.is_monotonic_increasing.all()
    shares = rows.split.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "validation": 0.2, "test": 0.1}, abs=0.02)


def test_each_user_has_one_index_and_the_bucket_that_python_computes(likes):
    users = split_of(likes).select("user_id", "user", "bucket").distinct().collect()
    assert len(users) == len({row.user for row in users}) == 80
    assert [row.bucket for row in users] == [bucket_of(row.user_id, BUCKETS) for row in users]


def test_the_seed_alone_decides_the_tuples(likes):
    pairs = pairs_of(split_of(likes))
    assert pairs == pairs_of(split_of(likes.orderBy(likes.item_id.desc()).repartition(5)))
    assert pairs != pairs_of(split_of(likes), seed=1)


def test_a_stages_tuples_pair_its_likes_with_items_not_known_to_be_liked(likes):
    part = {(row.user, row.item): row.split for row in split_of(likes).collect()}
    pairs = pairs_of(split_of(likes))
    assert sum(row.stage == "train" for row in pairs) == 80 * 6 * 10
    assert all(part[row.user, row.item] in POSITIVES[row.stage] for row in pairs)
    assert not any(part.get((row.user, row.negative)) in KNOWN[row.stage] for row in pairs)


@pytest.mark.skipif(not find_spec("petastorm"), reason="Petastorm is not installed")
def test_both_readers_give_the_current_rows_of_an_overwritten_table(spark, likes, tmp_path):
    warehouse = Warehouse(spark, Subfolders(root := str(tmp_path / "a b%20é")), root, timedelta(7))
    for some in (likes, likes.where("item_id < 9")):
        warehouse.write("tuples", like_tuples(split_of(some), BUCKETS), {}, ["bucket"])
    table = warehouse.read("tuples")
    files = warehouse.files(table)[::-1]
    arrow, petastorm = (
        [list(zip(chunk["part"], chunk["item"], strict=True)) for chunk in reader(files)]
        for reader in (read_with_arrow, read_with_petastorm)
    )
    assert arrow == petastorm
    assert len(arrow) == BUCKETS
    expected = split_of(likes).where("item_id < 9").select("split", "item").collect()
    assert sorted((PARTS[part], i) for chunk in arrow for part, i in chunk) == sorted(expected)
