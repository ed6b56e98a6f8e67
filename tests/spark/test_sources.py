import gzip
import json
import re
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
import yaml
from pyspark.sql import functions as F

from npr_spark.config.sources import Items, Likes, Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.ingest import schemas
from npr_spark.ingest.catalogs import with_product_ids
from npr_spark.ingest.npy_files import NpyFile
from npr_spark.ingest.parsing import BAD_VALUE, ERROR
from npr_spark.ingest.reader import parse_source, read_source
from npr_spark.ingest.special_formats import read_published_taxonomy
from npr_spark.ingest.validation import validate

BIG = 2**63 - 1
NOON = datetime(2020, 1, 2, 12, tzinfo=UTC)


@pytest.fixture
def read(spark, tmp_path):
    def rows(name, content=None, schema=schemas.LIKES, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        kind = Items if schema is schemas.ITEMS else Likes if schema is schemas.LIKES else Source
        source = kind(path=str(tmp_path / name), **settings)
        schema = schemas.of_source("likes", source) if kind is Likes else schema
        return [
            tuple(row.values()) for row in read_source(spark, source, schema).toArrow().to_pylist()
        ]

    return rows


def test_csv_ids_stay_as_written(read):
    text = '\ufeffUser ID,itemId,extra\r\n007,NA,"two\r\nlines"\r\n,,\r\n\r\nnull, 1.50,\r\n'
    assert read("likes (1).csv", text) == [("007", "NA"), ("null", "1.50")]


def test_an_id_that_was_printed_as_a_float_is_whole_again_unless_it_lost_digits(spark):
    whole = {"7.0": "7", "-3.00": "-3", "0.0": "0", "1.2345678E7": "12345678"}
    whole["9007199254740991.0"] = "9007199254740991"
    same = ["007", "007.0", "1.5", "1.50", "1e3", "12e45", "v1.0", "7.0.0", "+7", str(BIG)]
    lost = ["9007199254740992.0", "1.2e+18", "1e+16", "1.23457E+11", "1.2E18"]
    expected = whole | {text: text for text in same} | dict.fromkeys(lost)
    frames = {"t": spark.createDataFrame([(x, x) for x in expected], ["title", "item_id"])}
    found = parse_source(spark, Source(table="t"), schemas.ITEMS, frames).collect()
    assert {row.title: row.item_id for row in found} == expected
    assert [row.title for row in found if row[ERROR]] == lost


def test_an_exclusion_with_a_bad_value_is_unusable_as_a_whole(spark):
    frames = {"t": spark.createDataFrame([("u", "1.2e+18")], ["user_id", "item_id"])}
    (row,) = parse_source(spark, Source(table="t"), schemas.EXCLUSIONS, frames).collect()
    assert row[ERROR].reason.startswith("item_id is '1.2e+18'")


def test_a_column_that_only_a_later_parquet_file_has_is_kept(read, tmp_path):
    (folder := tmp_path / "new items [1]").mkdir()
    pd.DataFrame({"item_id": [1], "note": [1]}).to_parquet(folder / "a.parquet")
    for note in (2, "an unused column whose type changed"):
        later = pd.DataFrame({"item_id": [2], "note": [note], "title": ["two"]})
        later.to_parquet(folder / "b.parquet")
        assert sorted(read(folder.name, None, schemas.ITEMS)) == [(1, None), (2, "two")]


def test_categories_as_text_in_every_form(spark):
    mugs, both = ["Home > Mugs"], ["Home > Mugs", "Gifts"]
    expected = {
        "Home > Mugs": mugs,
        '[["Home","Mugs"]]': mugs,
        "['Home', 'Mugs']": mugs,
        "[['Home', 'Mugs'], ['Gifts']]": both,
        '["Home > Mugs", "Gifts"]': both,
        """[["Men's", 'Hats']]""": ["Men's > Hats"],
        '["Home >> Mugs"]': ['["Home >> Mugs"]'],
        "[Sale] Mugs": ["[Sale] Mugs"],
        "[[]]": None,
        '[["Home", "Mu': None,
    }
    frames = {"t": spark.createDataFrame([(x, x) for x in expected], ["title", "category"])}
    found = parse_source(spark, Source(table="t"), schemas.PRODUCTS, frames).collect()
    assert {row.title: row.categories for row in found} == expected
    with pytest.raises(DataError, match=r"1 of 10 rows have an unusable category"):
        read_source(spark, Source(table="t"), schemas.PRODUCTS, frames)
    assert [row.category for row in found] == [paths and paths[0] for paths in expected.values()]


def test_nested_categories_in_json_give_every_path_only_where_there_are_several(read):
    mug = {"item_id": 1, "category": [["Home", "Mugs"]]}
    gift = {"item_id": 2, "category": [["Home", "Mugs"], ["Gifts"]]}
    flat = {"item_id": 3, "category": ["Art", "Prints"]}
    assert read("a.json", json.dumps(mug), schemas.ITEMS) == [(1, "Home > Mugs")]
    assert read("b.json", f"{json.dumps(gift)}\n{json.dumps(flat)}", schemas.ITEMS) == [
        (2, "Home > Mugs", ["Home > Mugs", "Gifts"]),
        (3, "Art > Prints", ["Art > Prints"]),
    ]


def test_a_generated_product_id_does_not_depend_on_further_categories(spark):
    rows = [("Mug", "Home", ["Home", other]) for other in ("Gifts", "Sale")]
    products = spark.createDataFrame(rows, ["title", "category", "categories"])
    (found,) = with_product_ids(products).collect()
    assert found.product_id == sha256(b'{"title":"Mug","category":"Home"}').hexdigest()[:20]
    assert found.categories == ["Gifts", "Home", "Sale"]


LOG = "user_id,item_id,Action,weight,email\na,1,fave,1,a@x\nb,1,View,2,b@x\nc,1,fave,0,c@x\n"


def test_likes_are_refused_until_the_lines_in_the_message_are_added(read):
    settings = {}
    for values in ("'View', 'fave'", "'0', '1', '2'"):
        with pytest.raises(DataError, match=f"holds {values}, so") as refusal:
            read("log.csv", LOG, **settings)
        assert "@" not in str(refusal.value)
        lines = re.findall(r"`((?:columns|events): .*?)`", str(refusal.value))
        settings |= yaml.safe_load("\n".join(lines))
    assert read("log.csv", **settings) == [("a", "1", 1, "fave")]


def test_other_ways_to_say_what_a_column_means(read):
    assert len(read("log.csv", LOG, where="action = 'fave'", ignore=["weight"])) == 2
    with pytest.raises(DataError, match="column weight holds '0', '1', so"):
        read("log.csv", where="action = 'fave' AND email != 'weight'")
    with pytest.raises(DataError, match="event is 'View', not one that `events` names"):
        read("log.csv", columns={"event": "action"}, events={"fave": 1}, ignore=["weight"])
    assert read("a.csv", "user_id,item_id,rating,type\na,1,1,like\n") == [("a", "1")]
    with pytest.raises(DataError, match=r'expressions: {"event": "event\.type"}'):
        read("a.json", '{"user_id": 1, "item_id": 2, "event": {"type": "view"}}')


def test_an_undo_needs_no_rating(read):
    text = "user_id,item_id,event,rating\na,1,rate,5\nb,1,rate,1\nc,1,rate,\na,1,clear,\n"
    found = read("log.csv", text, events={"rate": 1, "clear": "undo"}, min_rating=4)
    assert found == [("a", "1", 5, "rate"), ("a", "1", None, "clear")]


def test_a_file_with_no_header_is_not_quoted(read):
    with pytest.raises(DataError, match="it has values in its first row"):
        read("a.csv", "ann,ann@example.com\n")


def test_json_lines_keep_every_digit(read):
    line = f'{{"who": {BIG}, "item_id": "007"}}\n'.encode()
    assert read("likes [1].jsonl.gz", gzip.compress(line), columns={"user_id": "who"}) == [
        (BIG, "007")
    ]


def test_parquet_from_pandas(read, tmp_path):
    frame = pd.DataFrame({"user_id": [BIG], "item_id": [7.0], "timestamp": [pd.Timestamp(NOON)]})
    frame.to_parquet(tmp_path / "likes.parquet")
    assert read("likes.parquet") == [(BIG, 7, NOON)]


def test_a_delta_table_gives_its_latest_rows(read, spark, tmp_path):
    for user in (1, 2):
        rows = spark.sql(f"SELECT {user} AS user_id, 'a' AS item_id")
        rows.write.format("delta").mode("overwrite").save(str(tmp_path / "likes"))
    assert read("likes") == [(2, "a")]


def test_times_in_their_usual_forms(read):
    forms = [
        "202001021200",
        "1577966400",
        "1577966400000",
        "2020-01-02 12:00:00",
        "2020-01-02T13:00:00+01:00",
        "2020/1/2 12:00",
        "2020:01:02 12:00:00",
        "02.01.2020 12:00",
        "2 Jan 2020 12:00",
        '"January 2, 2020 12:00:00"',
    ]
    text = "user_id,item_id,timestamp\n" + "".join(f"u,i,{form}\n" for form in forms)
    assert read("a.csv", text) == [("u", "i", NOON)] * len(forms)
    text = "user_id,item_id,timestamp\nu,i,02/01/2020 12:00"
    assert read("b.csv", text, timestamp_format="dd/MM/yyyy HH:mm") == [("u", "i", NOON)]


def test_items_in_csv(read, tmp_path):
    text = (
        "item_id,latitude,longitude,tags,visual,image\n"
        'a,1.5,-2,"new york, cat|dog","[1, 2.5]",pics/a.jpg\n'
        'b,,,"[""x,y""]",,/b.jpg\n'
        'b,NA,NaN,"[""x,y""]",\\N,/b.jpg\n'
    )
    assert sorted(read("items.csv", text, schemas.ITEMS)) == [
        ("a", 1.5, -2, ["new york", "cat", "dog"], [1, 2.5], str(tmp_path / "pics/a.jpg")),
        ("b", None, None, ["x,y"], None, "/b.jpg"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id;title\n1;a", r"items.csv has no column item_id; it has \['id', 'title'\]"),
        ("", "has no rows"),
        ("item_id,Item ID\n1,2", "could both be item_id"),
        ('item_id,title\n1,"Big\n2,b\n3,c\n4,d\n', "4 of 4 rows .* a quote is not closed"),
        ("item_id,title,tags\n1,a", r"In one, row 2 does not have 3 fields\.$"),
        ("item_id,title,tags\n1,Hello, world,\n2,a,\n", "1 of 2 rows .* does not have 3 fields"),
        ('item_id,title\n1,"Big\n\n2,"Small"\n3,c\n', "2 of 3 rows .* a quote is not closed"),
        ("item_id,title\n", "has no rows"),
        ("item_id,title\n,a\n1,b", "1 of 2 rows are unusable. In one, item_id is empty"),
        ("item_id,other\n1,a,b", "does not have 2 fields"),
        ("item_id,title\n1,a\n1,b", "item_id 1 is on several rows, which differ"),
        ("item_id,created_at\n1,43852.4375", "day numbers"),
        ('item_id,visual\n1,"[1, 2]"\n2,[1]', "visual has 1 values, and most have 2"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, content, message):
    with pytest.raises(DataError, match=message):
        read("items.csv", content, schemas.ITEMS)


def test_each_value_that_cannot_be_read_has_a_reason_and_refuses_its_source(spark, tmp_path):
    reasons = {
        "1.23457E+11,,,,": "item_id is .* not an unrounded whole number",
        "café,,,,": "item_id is not UTF-8 .*encoding",
        "1,café,,,": "title is not UTF-8 .*encoding",
        "2,,10:30,,": "timestamp_format",
        "3,,01/02/2020,,": "timestamp_format",
        "4,,,95,": "latitude is '95', not a number from -90 to 90",
        '5,,,,"[1, NaN]"': "not a list of finite numbers",
        '6,,,,"[1, null]"': "not a list of finite numbers",
    }
    lines = ["item_id,title,created_at,latitude,visual", *reasons]
    (file := tmp_path / "items.csv").write_bytes("\n".join(lines).encode("latin-1"))
    source = Items(path=str(file))
    parsed = parse_source(spark, source, schemas.ITEMS, {}).localCheckpoint()
    bad_values = [name for name in parsed.columns if name.startswith(BAD_VALUE)]
    found = parsed.select(F.coalesce(f"{ERROR}.reason", *bad_values)).collect()
    for (reason,), expected in zip(found, reasons.values(), strict=True):
        assert re.search(expected, reason)
    with pytest.raises(DataError, match=r"2 of 8 rows are unusable.*unrounded"):
        validate(parsed, source, ["item_id"])
    with pytest.raises(DataError, match="1 of 6 rows have an unusable latitude"):
        validate(parsed.where(F.isnull(ERROR)), source, ["item_id"])


CLEAN = [
    ["item_id", "latitude", "longitude", "tags", "title"],
    ["007", "40.5", "-73.25", '"猫,Кот,🐈"', '"two\nlines, ""quoted"""'],
    ["NA", "-3.125", "12.5", "café", "#1"],
]
PARSED = [
    ("007", 40.5, -73.25, ["猫", "Кот", "🐈"], 'two\nlines, "quoted"'),
    ("NA", -3.125, 12.5, ["café"], "#1"),
]


def saved(separator=",", end="\n", header=CLEAN[0], cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in [header, *CLEAN[1:]])


AS_SAVED = {
    "Excel in Europe": "\ufeff" + saved(";", "\r\n", cell=lambda text: text.replace(".", ",")),
    "tabs": saved("\t"),
    "edited on two systems": saved().replace("\n", "\r\n", 1),
    "every line end from Windows": saved().replace("\n", "\r\n"),
    "spaces and case": saved(", ", header=["Item ID ", "LATITUDE", "Longitude", "Tags", "Title"]),
    "a title above": f"Photos, 2020\n\nExported by,us,,,\n{saved()}",
    "a line for Excel": f"sep=;\n{saved(';')}",
    "empty rows": saved(end="\n\n  \n,,,,\n"),
    "an empty last column": saved(end=",\n"),
    "padded rows": saved(end=",\n").replace("title,\n", "title\n"),
    "joined end to end": saved() + saved(),
    "a typographic minus": saved(cell=lambda text: text.replace("-", "−")),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(spark, tmp_path, form):
    (file := tmp_path / "items [1].CSV").write_bytes(AS_SAVED[form].encode())
    parsed = parse_source(spark, Items(path=str(file)), schemas.ITEMS, {})
    found = [tuple(row) for row in parsed.select(*CLEAN[0], ERROR).collect()]
    copies = 2 if form == "joined end to end" else 1
    assert found == [(*row, None) for row in PARSED] * copies


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16"])
def test_the_encoding_option_reads_other_encodings(read, encoding):
    content = "user_id\titem_id\né\t€\n".encode(encoding)
    assert read("likes.csv", content, options={"encoding": encoding}) == [("é", "€")]


def test_a_quoted_text_may_have_a_line_that_looks_like_a_row(read):
    texts = ["Soft cotton\nRed, blue\nMade in Peru", "Hello\nthere, you"]
    content = pd.DataFrame({"item_id": ["a", "b"], "title": texts}).to_csv(index=False)
    assert read("a.csv", content, schemas.ITEMS) == [("a", texts[0]), ("b", texts[1])]


def test_a_partitioned_folder_of_files_from_pandas(read, tmp_path):
    for user in ("007", "8"):
        (folder := tmp_path / "likes" / f"user_id={user}").mkdir(parents=True)
        pd.DataFrame({"item_id": [1]}).to_csv(folder / "part.csv")
    assert sorted(read("likes")) == [("007", "1"), ("8", "1")]
    (folder / "bad.csv").write_text(",item_id\n0,\n")
    with pytest.raises(DataError, match=r"item_id is empty, in bad\.csv"):
        read("likes")


def test_with_no_header_a_doubtful_separator_is_asked_for(read):
    names = {"header": ["item_id", "tags"]}
    assert read("a.tsv", "1\tcat,dog\n", schemas.ITEMS, **names) == [("1", ["cat", "dog"])]
    with pytest.raises(DataError, match="could be split at"):
        read("a.csv", "1;cat,dog\n", schemas.ITEMS, **names)
    renamed = read("b.csv", "id,x\n1,a\n", schemas.ITEMS, **names, options={"header": True})
    assert renamed == [("1", ["a"])]


def test_a_list_is_no_id_and_a_json_array_may_have_an_object_a_line(read):
    assert read("a.json", '[{"user_id": 1, "item_id": 2},\n{"user_id": 3, "item_id": 4}]') == [
        (1, 2),
        (3, 4),
    ]
    with pytest.raises(DataError, match=r"item_id is '\[3, 4\]'"):
        read("b.json", '{"user_id": 1, "item_id": [3, 4]}')


def test_old_mac_line_ends(read):
    assert read("a.csv", "user_id,item_id\r1,2\r3,4\r") == [("1", "2"), ("3", "4")]


def test_a_glob_of_gzipped_files_whose_columns_must_agree(read, tmp_path):
    for name, text in {"a": "user_id;item_id\n1;2", "b": "user_id;item_id\n3;4"}.items():
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    assert sorted(read("*.csv.gz")) == [("1", "2"), ("3", "4")]
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(b"item_id;user_id\n5;6"))
    with pytest.raises(DataError, match=r"differ in their columns.*c\.csv\.gz"):
        read("*.csv.gz")


def test_ratings_with_no_header_and_a_threshold(read):
    header, text = ["user_id", "item_id", "rating"], "1::a::3,5\n1::b::3\n2::a::5\n"
    settings = {"header": header, "options": {"sep": "::"}, "format": "csv", "min_rating": 3.5}
    assert read("r.dat", text, **settings) == [("1", "a", 3.5), ("2", "a", 5)]


def test_a_number_that_reads_two_ways_needs_its_decimal_mark(read):
    text = 'title,priority\na,"1,234"\n'
    with pytest.raises(DataError, match="decimal_mark"):
        read("p.csv", text, schemas.PRODUCTS)
    found = [read("p.csv", text, schemas.PRODUCTS, decimal_mark=mark) for mark in ".,"]
    assert found == [[("a", 1234)], [("a", 1.234)]]
    with pytest.raises(DataError, match=r"priority is '4\.5'"):
        read("p.csv", "title,priority\na,4.5", schemas.PRODUCTS, decimal_mark=",")


def test_where_and_expressions_reach_nested_fields(read):
    events = [("fave", False, "A"), ("fave", True, "B"), ("view", False, "C")]
    rows = [{"action": a, "deleted": d, "by": {"id": u}, "photo": 7} for a, d, u in events]
    settings = {
        "where": "action = 'fave' AND NOT deleted",
        "expressions": {"user_id": "lower(by.id)"},
        "columns": {"item_id": "photo"},
    }
    assert read("events.json", json.dumps(rows, indent=2), **settings) == [("a", 7)]
    with pytest.raises(DataError, match=r"cannot read events\.json: .*`nope`"):
        read("events.json", **settings | {"where": "nope"})


def test_where_on_csv_text(read):
    text = "user_id,item_id,stars,deleted\na,1,4.5,false\nb,1,4.5,true\nc,1,3.5,false\n"
    assert read("a.csv", text, where="stars >= 4.0 AND NOT deleted") == [("a", "1")]
    with pytest.raises(DataError, match=r"compare it with 4\.0"):
        read("a.csv", where="stars >= 4")


def test_a_plain_name_is_never_read_as_sql(spark):
    names = ["a.b", "x` FROM t; DROP TABLE t --"]
    spark.createDataFrame([(1, 2)], names).createOrReplaceTempView("faves")
    source = Source(table="faves", columns=dict(zip(["user_id", "item_id"], names, strict=True)))
    assert [tuple(row) for row in read_source(spark, source, schemas.LIKES).collect()] == [(1, 2)]
    with pytest.raises(DataError, match=r"no column 1 \+ 1"):
        read_source(spark, Source(table="faves", columns={"user_id": "1 + 1"}), schemas.LIKES)


def test_tags_in_every_form_and_from_several_columns(read):
    cells = [
        "a b|c",
        '["a b", "c"]',
        "['a b', 'c']",
        "['a b' 'c']",
        '{"a b",c}',
        " a b ;c,",
        "[a b, c]",
    ]
    text = pd.DataFrame({"item_id": range(7), "keywords": cells, "genre": "c|d"}).to_csv(
        index=False
    )
    found = read("a.csv", text, schemas.ITEMS, columns={"tags": ["keywords", "genre"]})
    assert [tags for _, tags in found] == [["a b", "c", "d"]] * 7
    assert read("c.csv", "item_id;tags\n1;{women's,men's}", schemas.ITEMS)[0][1] == [
        "women's",
        "men's",
    ]
    spaced = read("b.csv", 'item_id,tags\n1,"a,b c"', schemas.ITEMS, tag_separator=" ")
    assert spaced == [("1", ["a,b", "c"])]


@pytest.mark.parametrize("long", [False, True])
def test_both_layouts_of_yfcc100m(read, long):
    def line(photo, longitude, latitude, video=0):
        text = (
            "%22Caf%C3%A9",
            "%3Ca+href%3D%22x%22%3EFish%3C%2Fa%3E+%26amp%3B+chips",
            "a%2Cb,new+york",
        )
        cells = [
            "1@N00",
            "me",
            "null",
            1577966400,
            "",
            *text,
            "",
            longitude,
            latitude,
            *"x" * 10,
            video,
        ]
        return "\t".join(map(str, [*([9, photo, "hash"] if long else [photo]), *cells])) + "\n"

    text = line(1, -73.5, 40.5) + line(2, -1.0, -1.0) + line(3, -73.5, 40.5, 1) + line(4, 2.3, 48.8)
    shared = ["a,b", "new york"], '"Café', "Fish & chips", "1@N00", NOON
    assert read("y.tsv", text, schemas.ITEMS, format="yfcc100m") == [
        ("1", 40.5, -73.5, *shared),
        ("2", None, None, *shared),
        ("4", 48.8, 2.3, *shared),
    ]
    inside = read("y.tsv", None, schemas.ITEMS, format="yfcc100m", bounding_box="us-mainland")
    assert [item[0] for item in inside] == ["1"]


def test_a_bounding_box_may_cross_the_date_line(read):
    text = "item_id,latitude,longitude\nfiji,-17,178\nsamoa,-14,-172\nperu,-12,-77\n"
    box = {"south": -20, "west": 170, "north": 0, "east": -170}
    assert [row[0] for row in read("a.csv", text, schemas.ITEMS, bounding_box=box)] == [
        "fiji",
        "samoa",
    ]


def test_a_folder_of_images_is_the_items(read, tmp_path):
    files = ["007.jpg", "trip/_DSC1.JPG", "notes.txt", ".hidden.jpg", "__MACOSX/._007.jpg"]
    for file in (tmp_path / "pics" / name for name in files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert sorted(read("pics", None, schemas.ITEMS)) == [
        ("007", str(tmp_path / "pics/007.jpg")),
        ("_DSC1", str(tmp_path / "pics/trip/_DSC1.JPG")),
    ]


@pytest.mark.parametrize("order", "CF")
def test_a_npy_file_is_read_in_slices(tmp_path, order):
    np.save(file := tmp_path / "v.npy", np.arange(6, dtype=">f8").reshape(3, 2).copy(order))
    assert NpyFile.open(str(file)).read(1, 2).tolist() == [[2, 3], [4, 5]]


def test_npy_vectors_follow_the_rows_before_any_filter(read, tmp_path):
    np.save(file := tmp_path / "v.npy", np.arange(6, dtype=">f8").reshape(3, 2))
    settings = {"vectors": str(file), "where": "item_id != 'a'"}
    found = read("a.csv", "item_id\nz\na\n\nm\n", schemas.ITEMS, **settings)
    assert sorted(found) == [("m", [4, 5]), ("z", [0, 1])]
    with pytest.raises(DataError, match="has 1 rows, and its `vectors` have 3"):
        read("b.csv", "item_id\nz\n", schemas.ITEMS, **settings)


PAST_A_LIMIT = {
    "a.csv": ("title,description\nx,y\nx," + "y" * 1_000_001, "A field may have 1,000,000"),
    "b.json": (json.dumps({"title": "y" * 1_000_001}), "title has over 1,000,000 characters"),
    "c.csv": ("title,category\nx," + "a > " * 32 + "b", "at most 32 levels"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(read, name):
    content, message = PAST_A_LIMIT[name]
    with pytest.raises(DataError, match=message):
        read(name, content, schemas.PRODUCTS)


def test_a_vector_past_the_limit_is_refused(read):
    with pytest.raises(DataError, match="at most 32,768"):
        read("a.json", json.dumps({"item_id": 1, "visual": [0] * 32_769}), schemas.ITEMS)


def test_a_gzipped_odp_dump(tmp_path):
    dump = '<RDF xmlns:r="r"><Topic r:id="Top/Arts/Music"/><Topic r:id="Top/Sports/Golf"/></RDF>'
    (path := tmp_path / "content.rdf.u8.gz").write_bytes(gzip.compress(dump.encode()))
    assert read_published_taxonomy(Taxonomy(path=str(path), subtree="Sports"))[
        "path"
    ].to_pylist() == ["Golf"]
