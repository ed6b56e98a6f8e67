"""Seeded properties of the whole path from a file to lists, and of the value parsers."""

import csv
import json
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from npr_spark.config.sources import Source
from npr_spark.ingest import column_types, schemas
from npr_spark.ingest.catalogs import with_product_ids
from npr_spark.ingest.parsing import BAD_VALUE
from npr_spark.ingest.reader import parse_source, read_source
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import train

AWKWARD = [
    "007",
    "7",
    "7.5",
    "NA",
    "null",
    "None",
    "true",
    "1e3",
    "a,b",
    'say "hi"',
    "a\nb",
    "#",
    "\\",
]
CHARACTERS = st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufffd\ufeff")
TEXT_IDS = st.text(CHARACTERS, min_size=1, max_size=8).filter(lambda text: text == text.strip())
NUMBER_IDS = st.integers(-(2**63), 2**63 - 1)
PIECES = [
    *"0123456789" * 2,
    *"-+.,:/ eETZ[]{}'\"|;>%\\\n\0é−",
    "NaN",
    "Jan",
    "2020",
    "9" * 19,
    "null",
]
CELLS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def few(examples):
    """Spark costs a second an example, so each is large. The first is always the simplest."""
    checks, phases = list(HealthCheck), [Phase.generate]
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        phases=phases,
        suppress_health_check=checks,
    )


def save(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@few(2)
@given(pairs=st.lists(st.tuples(TEXT_IDS, NUMBER_IDS), min_size=100, max_size=100))
def test_ids_come_out_as_they_went_in(spark, tmp_path_factory, suffix, pairs):
    pairs = [*pairs, *((text, 2**63 - 1) for text in AWKWARD)]
    path = tmp_path_factory.mktemp("ids") / f"likes{suffix}"
    save(path, [{"user_id": user, "item_id": item} for user, item in pairs])
    found = read_source(spark, Source(path=str(path)), schemas.LIKES).collect()
    as_read = str if suffix == ".csv" else int
    assert sorted(map(tuple, found)) == sorted((user, as_read(item)) for user, item in pairs)


def test_lists_hold_no_like_and_depend_on_neither_row_order_nor_partitioning(
    workspace_in, tmp_path_factory
):
    random, ids = Random(0), [*AWKWARD, *(f"é{n}" for n in range(25))]
    likes = [{"user_id": random.choice(ids), "item_id": random.choice(ids)} for _ in range(400)]
    quick = "train.epochs=1", "train.factors=4", "train.temperature=0.2", "sample.test=0.2"
    outcomes = []
    for files, suffix in [(1, ".csv"), (3, ".parquet")]:
        random.shuffle(likes)
        (folder := tmp_path_factory.mktemp("order") / "likes").mkdir()
        for part in range(files):
            save(folder / f"{part}{suffix}", likes[part::files])
        workspace = workspace_in(folder.parent, {"likes": "likes"}, *quick)
        for job in (ingest, sample, train, recommend):
            job(workspace)
        split, lists = (
            workspace.warehouse.read(n).rows for n in ("split", "image_recommendations")
        )
        outcomes.append((sorted(split.collect()), sorted(lists.drop("generated_at").collect())))
    assert outcomes[0] == outcomes[1]
    split, lists = outcomes[0]
    liked = {tuple(like.values()) for like in likes}
    assert sorted((row.user_id, row.item_id) for row in split) == sorted(liked)  # each in one part
    assert {row.split for row in split} == {"train", "validation", "test"}
    assert {row.user_id for row in lists} == {user for user, _ in liked}
    assert not liked & {(row.user_id, row.item_id) for row in lists}


def test_generated_product_ids_survive_reordering_and_repeats(spark):
    rows = [(f"title {n % 20}", f"brand {n % 3}") for n in range(80)]

    def ids(rows, partitions):
        catalog = spark.createDataFrame(rows, "title string, brand string").repartition(partitions)
        return {
            (row.title, row.brand): row.product_id for row in with_product_ids(catalog).collect()
        }

    first = ids(rows, 1)
    assert len(set(first.values())) == 60
    assert ids(rows[::-1], 5) == first
    assert ids(rows[10:30], 2).items() <= first.items()


@few(4)
@given(cells=st.lists(CELLS, min_size=300, max_size=300))
def test_any_text_gives_a_value_in_range_or_a_reason_and_never_a_crash(spark, cells):
    every = {
        name: kind
        for name, kind in vars(column_types).items()
        if isinstance(kind, column_types.ColumnType)
    }
    frames = {"t": spark.createDataFrame(pa.table(dict.fromkeys(every, cells)))}
    parsed = parse_source(spark, Source(table="t"), schemas.Schema(every, required=[]), frames)
    rows = parsed.withColumn("TIME", F.unix_micros("TIME")).collect()
    for cell, row in zip(cells, rows, strict=True):
        lost = [name for name in every if row[name] is None]
        explained = [name for name in every if row[BAD_VALUE + name]]
        assert lost == explained or cell.strip(" ").lower() in ("", "nan", "null")
        assert row.ID in (None, cell) or int(row.ID) == float(cell)
        assert row.LATITUDE is None or abs(row.LATITUDE) <= 90
        assert (
            row.NUMBER is None
            or float(cell.translate({44: ".", 0x2212: "-"}).strip("\0\n ")) == row.NUMBER
        )
        assert all(row.TAGS or [])
