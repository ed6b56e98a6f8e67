import json

import pyarrow as pa
import pytest

from npr_spark.errors import ConfigError, DataError
from npr_spark.ingest.likes import not_undone
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.publishing import runs

LIKES = pa.table({"user_id": list("aaaabbbc"), "item_id": [1, 1, 2, 3, 1, 2, 3, 1]})


def rows(workspace, table, *columns):
    found = workspace.warehouse.read(table).to_arrow(columns).to_pylist()
    return sorted(tuple(row.values()) for row in found)


def test_likes_count_once_and_the_catalog_is_the_items_plus_the_liked(workspace_in, tmp_path):
    (tmp_path / "items.csv").write_text("item_id,title\n1.0,one\n007,unliked\n")
    sources = {"likes": LIKES, "items": "items.csv"}
    with pytest.raises(DataError, match=r"lacks 2 of the 3 .* sources\.items\.missing_items"):
        ingest(workspace_in(tmp_path, sources))
    ingest(workspace := workspace_in(tmp_path, sources, "sources.items.missing_items=hide"))
    assert ["".join(like) for like in rows(workspace, "likes", "user_id", "item_id")] == [
        "a1", "a2", "a3", "b1", "b2", "b3", "c1",
    ]  # fmt: skip
    assert rows(workspace, "items", "item", "item_id", "title", "in_source") == [
        (0, "007", "unliked", True),
        (1, "1", "one", True),
        (2, "2", None, False),
        (3, "3", None, False),
    ]

    (tmp_path / "items.csv").write_text("item_id\nother\n")
    with pytest.raises(DataError, match=r"no item_id of likes\.parquet is in items\.csv"):
        ingest(workspace)
    assert workspace.warehouse.state("likes").data_version == 0


def test_unusable_rows_and_values_are_rejected_up_to_a_share_past_which_nothing_is_replaced(
    workspace_in, tmp_path
):
    good = [{"item_id": n, "latitude": 1, "longitude": 2, "visual": [1, 2]} for n in range(1, 7)]
    bad = [
        {"item_id": None},
        {"item_id": 7, "latitude": 95, "title": "kept"},
        {"item_id": 8, "visual": [float("nan"), 1]},
        {"item_id": 9, "visual": [1]},
        {"item_id": 10, "title": "a"},
        {"item_id": 10, "title": "b"},
    ]
    lines = [*map(json.dumps, [*good, good[0], *bad]), '{"item_id": 11, "tit']
    (tmp_path / "items.jsonl").write_text("\n".join(lines))
    times = ["2020-01-01"] * 3 + ["soon"]
    likes = pa.table({"user_id": ["a"] * 4, "item_id": [1, 10, 11, 12], "timestamp": times})
    sources = {"likes": likes, "items": {"path": "items.jsonl", "missing_items": "list"}}
    workspace = workspace_in(tmp_path, sources, "ingest.max_rejected_share=0.3")
    (summary,) = ingest(workspace)
    assert [row[:4] for row in summary.rows] == [
        ["likes", "likes.parquet", "4", "1"],
        ["items", "items.jsonl", "14", "7"],
    ]
    items = rows(workspace, "items", "item_id", "in_source", "latitude", "visual", "title")
    assert items[5:] == [
        (6, True, 1, [1, 2], None),
        (7, True, None, None, "kept"),
        (8, True, None, None, None),
        (9, True, None, None, None),
        (10, False, None, None, None),
        (11, False, None, None, None),
        (12, True, None, None, None),
    ]
    rejected = rows(workspace, "rejected", "reason", "column", "source", "row")
    assert [(reason.partition(", ")[0], column) for reason, column, *_ in rejected] == [
        *[("item_id 10 is on several rows", None)] * 2,
        ("item_id is empty", None),
        ("latitude is '95'", "latitude"),
        ("line 14 is not a JSON object", None),
        ("timestamp is 'soon'", "timestamp"),
        ("visual has 1 values", "visual"),
        ("visual is '[NaN", "visual"),
    ]
    assert rejected[3][2:] == ("items", '{"item_id":"7","latitude":"95","title":"kept"}')

    with pytest.raises(DataError, match=r"1 of 4 .* timestamp, which is over .*timestamp_format"):
        ingest(workspace_in(tmp_path, sources))
    with pytest.raises(DataError, match=r"items\.jsonl: 4 of 14 .*max_rejected_share \(0\.25\)"):
        ingest(workspace_in(tmp_path, sources, "ingest.max_rejected_share=0.25"))
    assert {workspace.warehouse.state(n).data_version for n in ("likes", "items", "rejected")} == {
        0
    }


def test_a_sparse_column_with_no_readable_value_is_refused(workspace_in, tmp_path):
    times = ["01/02/2020"] * 10 + [None] * 990
    likes = pa.table({"user_id": range(1000), "item_id": range(1000), "timestamp": times})
    with pytest.raises(DataError, match=r"none has a good one.*timestamp_format"):
        ingest(workspace_in(tmp_path, {"likes": likes}))


def test_an_undo_takes_back_earlier_likes_and_wins_where_the_order_is_unknown(spark):
    histories = {
        "liked twice": [(False, 2), (False, 1)],
        "liked at no time": [(False, None)],
        "liked again": [(False, 1), (True, 2), (False, 4), (False, 3)],
        "undone": [(False, 1), (True, 2)],
        "undone at once": [(False, 1), (True, 1)],
        "undone at no time": [(False, 1), (True, None)],
        "undone, liked at no time": [(False, None), (True, 1)],
        "only undone": [(True, 1)],
    }
    events = spark.createDataFrame(
        [(user, 1, *event) for user, history in histories.items() for event in history],
        ["user_id", "item_id", "undo", "timestamp"],
    )
    standing = {row.user_id: row.timestamp for row in not_undone(events, events.undo).collect()}
    assert standing == {"liked twice": 1, "liked at no time": None, "liked again": 3}
    untimed = not_undone(events.drop("timestamp"), events.undo).collect()
    assert sorted(map(tuple, untimed)) == [("liked at no time", 1), ("liked twice", 1)]


def test_the_gate_counts_the_likes_that_are_kept(workspace_in, tmp_path):
    def night(actions, copies=1):
        lines = [f"{n % 10},1,{action}\n" for n, action in enumerate(actions)] * copies
        (tmp_path / "log.csv").write_text("user_id,item_id,event\n" + "".join(lines))
        ingest(workspace)

    events = {"fave": 1, "view": 0, "unfave": "undo"}
    workspace = workspace_in(tmp_path, {"likes": {"path": "log.csv", "events": events}})
    runs.record(workspace, "ingest", {"likes: rows": 1000})  # as an earlier release counted
    night(["fave"] * 10, copies=3)
    for actions in (["fave"] * 2 + ["view"] * 28, ["fave"] * 22 + ["unfave"] * 8):
        with pytest.raises(DataError, match=r"likes: rows kept fell from 10 .* to 2\."):
            night(actions)
    assert workspace.warehouse.read("likes").columns == ["user_id", "item_id"]


def test_a_deleted_user_is_in_no_table_and_each_half_keeps_the_others_rejected_rows(
    workspace_in, tmp_path
):
    files = {
        "likes": "user_id,item_id\nann,a\nann,own\nann,torn\nann,\n4711,a\n4711.0,\nx,4711,a\n",
        "items": "item_id,owner_id\na,bob\nown,4711\ntorn,4711\ntorn,bob\n",
        "users": "user_id,town\nann,Rome\n4711,Oslo\n",
        "photos": "photo_id,user_id,tags\n1,ann,x\n2,4711,x\n,4711,x\n,bob,x\n4711\n",
        "products": "title\nMug\n",
        "deleted": "user_id\n4711.0\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)

    def ingested(names, *overrides):
        sources = {name: f"{name}.csv" for name in names}
        workspace = workspace_in(tmp_path, sources, "ingest.max_rejected_share=0.9", *overrides)
        ingest(workspace)
        return workspace

    deleting = "filters.deleted_users=deleted.csv"
    ingested(["photos", "products"])
    workspace = ingested(["likes", "items", "users"], deleting, "sources.items.missing_items=list")
    assert rows(workspace, "likes", "user_id", "item_id") == [("ann", "a")]
    assert rows(workspace, "items", "item", "item_id") == [(0, "a")]
    assert rows(workspace, "users") == [("ann",)]
    rejected = rows(workspace, "rejected", "source", "reason", "file", "row")
    assert [row[:2] for row in rejected] == [
        ("items", "item_id torn is on several rows, which differ"),
        ("likes", "item_id is empty"),
        ("likes", "row 8 does not have 2 fields"),
        ("photos", "photo_id is empty"),
        ("photos", "row 6 does not have 3 fields"),
    ]
    assert "4711" not in str(rejected)

    workspace = ingested(["photos", "products"], deleting)
    assert rows(workspace, "photos", "user_id") == [("ann",)]
    assert rows(workspace, "rejected", "source", "reason", "file", "row") == rejected


def test_a_second_file_of_tags_and_a_filter_that_takes_its_items_likes_with_it(
    workspace_in, tmp_path
):
    (tmp_path / "tags.csv").write_text("photo,tag\n1,z\n1,own\n1,b\n2,only\n99,stray\n")
    items = pa.table(
        {"item_id": [1, 2, 3], "tags": [["own"], None, None], "public": [True, True, False]}
    )
    more = "sources.items.more_tags={path: tags.csv, columns: {item_id: photo, tags: tag}}"
    workspace = workspace_in(
        tmp_path, {"likes": LIKES, "items": items}, more, "sources.items.where=public"
    )
    ingest(workspace)
    assert rows(workspace, "items", "item_id", "tags") == [(1, ["own", "b", "z"]), (2, ["only"])]
    assert {item for (item,) in rows(workspace, "likes", "item_id")} == {1, 2}


def test_a_sample_of_users_is_seeded_whole_and_the_same_in_every_source(workspace_in, tmp_path):
    users = [n for n in range(200) for _ in range(2)]
    sources = {
        "likes": pa.table({"user_id": users, "item_id": range(400)}),
        "photos": pa.table(
            {"user_id": list(map(str, users)), "photo_id": range(400), "tags": ["a"] * 400}
        ),
        "products": pa.table({"title": ["a"]}),
    }
    chosen = []
    for seed in (0, 1):
        ingest(
            workspace := workspace_in(tmp_path, sources, "ingest.user_share=0.25", f"seed={seed}")
        )
        chosen.append(likers := [user for (user,) in rows(workspace, "likes", "user_id")])
        assert 30 < len(set(likers)) == len(likers) / 2 < 70
    assert sorted(int(user) for (user,) in rows(workspace, "photos", "user_id")) == likers
    assert chosen[0] != chosen[1]


def test_the_minimum_likes_filters(workspace_in, tmp_path):
    likes = pa.concat_tables([LIKES, pa.table({"user_id": ["a", "c"], "item_id": [8, 9]})])
    sources = {"likes": likes, "users": pa.table({"user_id": list("acz")})}
    workspace = workspace_in(
        tmp_path, sources, "ingest.min_item_likes=2", "ingest.min_user_likes=2"
    )
    ingest(workspace)
    assert rows(workspace, "likes", "user_id", "item_id") == [
        (u, i) for u in "ab" for i in (1, 2, 3)
    ]
    assert rows(workspace, "items", "item_id") == [(1,), (2,), (3,)]
    assert rows(workspace, "users", "user_id") == [("a",), ("z",)]


def test_a_table_that_is_not_ours_is_never_replaced(spark, workspace_in, tmp_path):
    workspace = workspace_in(tmp_path, {"likes": LIKES})
    theirs = f"{workspace.config.warehouse}/likes"
    spark.range(3).write.format("delta").save(theirs)
    with pytest.raises(DataError, match="did not write"):
        ingest(workspace)
    with pytest.raises(ConfigError, match="where the warehouse keeps its likes table"):
        ingest(workspace_in(tmp_path, {"likes": theirs}))
    assert spark.read.format("delta").load(theirs).count() == 3


def test_a_job_names_the_job_that_must_run_first(workspace_in, tmp_path):
    with pytest.raises(DataError, match="Run ingest first"):
        sample(workspace_in(tmp_path, {}))


def test_a_table_that_was_read_stays_at_its_version(spark, workspace_in, tmp_path):
    warehouse = workspace_in(tmp_path, {}).warehouse
    warehouse.write("likes", spark.range(3))
    pinned = warehouse.read("likes")
    warehouse.write("likes", spark.range(5))
    assert (pinned.rows.count(), warehouse.read("likes").rows.count()) == (3, 5)


def test_each_half_of_the_sources_has_metadata_of_its_own(workspace_in, tmp_path):
    vectors = pa.table({"item_id": [3, 1, 2], "visual": [[3.0, 0], [1, 0], None]})
    photos = pa.table({"photo_id": [1], "user_id": ["a"], "tags": ["x"]})
    sources = {"likes": LIKES, "items": vectors, "photos": photos}
    ingest(workspace := workspace_in(tmp_path, sources | {"products": pa.table({"title": ["a"]})}))
    items, products, rejected = map(workspace.warehouse.read, ("items", "products", "rejected"))
    assert (items.metadata.tables, list(items.metadata.sources)) == (["likes", "items"], ["items"])
    assert (products.metadata.tables, products.metadata.described) == (["photos", "products"], None)
    assert list(products.metadata.sources) == ["products"]
    found = sorted(map(tuple, items.rows.select("item", "visual").collect()))
    assert found == [(0, [1, 0]), (1, None), (2, [3, 0])]
    assert (rejected.columns, rejected.count()) == (
        ["source", "file", "reason", "row", "column"],
        0,
    )


def test_sources_past_the_limits_of_the_quick_paths(workspace_in, tmp_path, monkeypatch):
    (tmp_path / "items.csv").write_bytes(b'item_id,title,visual\n2,\x80,"[1]"\n1,a,\n0,b,\n')
    items = {"path": "items.csv", "missing_items": "hide", "options": {"encoding": "windows-1252"}}
    workspace = workspace_in(tmp_path, {"likes": LIKES, "items": items})
    limits = "ingest.reader.SMALL_FILE_BYTES", "ingest.loader.FEW_VECTORS"
    for limit in (*limits, "jobs.ingest.MAX_BROADCAST_IDS", "jobs.ingest.MAX_DRIVER_ROWS"):
        monkeypatch.setattr(f"npr_spark.{limit}", 0)
    ingest(workspace)
    assert len(rows(workspace, "likes")) == 7
    assert rows(workspace, "items", "item", "item_id", "title", "visual", "in_source") == [
        (0, "0", "b", None, True),
        (1, "1", "a", None, True),
        (2, "2", "€", [1], True),
        (3, "3", None, None, False),
    ]
