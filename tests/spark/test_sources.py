import gzip
from datetime import UTC, datetime

import pandas as pd
import pytest

from npr_spark.config.sources import Source, Taxonomy
from npr_spark.errors import DataError
from npr_spark.storage.sources import read_published_taxonomy, read_source
from npr_spark.transforms import layouts

BIG = 2**63 - 1
NOON = datetime(2020, 1, 2, 12, tzinfo=UTC)


@pytest.fixture
def read(spark, tmp_path):
    def rows(name, content=None, layout=layouts.LIKES, **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        source = Source(path=str(tmp_path / name), **settings)
        return [
            tuple(row.values()) for row in read_source(spark, source, layout).toArrow().to_pylist()
        ]

    return rows


def test_csv_ids_stay_as_written(read):
    text = '\ufeffUser ID,itemId,extra\r\n007,NA,"two\r\nlines"\r\n,,\r\n\r\nnull, 1.50,\r\n'
    assert read("likes (1).csv", text) == [("007", "NA"), ("null", "1.50")]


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
    ]
    text = "user_id,item_id,timestamp\n" + "".join(f"u,i,{form}\n" for form in forms)
    assert read("a.csv", text) == [("u", "i", NOON)] * 5
    text = "user_id,item_id,timestamp\nu,i,02/01/2020 12:00"
    assert read("b.csv", text, timestamp_format="dd/MM/yyyy HH:mm") == [("u", "i", NOON)]


def test_items_in_csv(read, tmp_path):
    text = (
        "item_id,latitude,longitude,tags,visual,image\n"
        'a,1.5,-2,"new york, cat|dog","[1, 2.5]",pics/a.jpg\n'
        'b,,,"[""x,y""]",,/b.jpg\n'
        'b,NA,NaN,"[""x,y""]",\\N,/b.jpg\n'
    )
    assert sorted(read("items.csv", text, layouts.ITEMS)) == [
        ("a", 1.5, -2, ["new york", "cat", "dog"], [1, 2.5], str(tmp_path / "pics/a.jpg")),
        ("b", None, None, ["x,y"], None, "/b.jpg"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item_id;title\n1;a", r"no column item_id; it has \['item_id;title'\]"),
        ("item_id,title\n", "has no rows"),
        ("item_id,title\n,a\n1,b", "1 of 2 rows are unusable. In one, item_id is empty"),
        ("item_id,other\n1,a,b", "cannot read items.csv"),
        ("item_id,title\n1,a\n1,b", "item_id 1 is on several rows, which differ"),
        ("item_id,latitude\n1,95", "latitude is '95', not a number from -90 to 90"),
        ("item_id,created_at\n1,01/02/2020", "timestamp_format"),
        ("item_id,created_at\n1,43852.4375", "day numbers"),
        ('item_id,visual\n1,"[1, NaN]"', "not a list of finite numbers"),
        ('item_id,visual\n1,"[1, null]"', "not a list of finite numbers"),
        ('item_id,visual\n1,"[1, 2]"\n2,[1]', "from 1 to 2 values"),
        ("item_id\ncafé\n".encode("latin-1"), "encoding"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, content, message):
    with pytest.raises(DataError, match=message):
        read("items.csv", content, layouts.ITEMS)


def test_a_gzipped_odp_dump(tmp_path):
    dump = '<RDF xmlns:r="r"><Topic r:id="Top/Arts/Music"/><Topic r:id="Top/Sports/Golf"/></RDF>'
    (path := tmp_path / "content.rdf.u8.gz").write_bytes(gzip.compress(dump.encode()))
    assert read_published_taxonomy(Taxonomy(path=str(path), subtree="Sports")).paths == ["Golf"]
