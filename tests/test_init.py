"""`npr-spark init`, which needs no Spark."""

import gzip
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from npr_spark.cli.init import write_config
from npr_spark.config import load_config
from npr_spark.errors import ConfigError


def sources_for(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    write_config([folder], config := folder / "conf" / "config.yaml")
    given = load_config(config).sources
    return {name: (str(source), source.columns) for name, source in given if source}


def test_files_and_columns_are_recognised(tmp_path):
    (tmp_path / "members" / "day=1").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1], "age": [30]}), tmp_path / "members" / "day=1" / "a.parquet")
    files = {
        "faves: 2026 é.csv.gz": gzip.compress(
            "\ufeffMember ID;photo;Faved At\r\n1;2;3\r\n".encode()
        ),
        "test.csv": "user_id,item_id\n1,2\n",
        "images.jsonl": '{"id": 2, "lat": 1, "lng": 2, "keywords": [], "no\\n: x": 1}\n',
        "uploads.tsv": "photo_id\tuser_id\ttags\n",
        "shop.csv": "sku,name,brand\n",
        "denied_items.csv": "item_id\n",
        "old_items.csv": "item_id\n",
        "day=2.csv": "a\n",
        "notes.csv": "a,b\n",
        "broken.parquet": "no",
        "empty.json": "",
    }
    likes = {"user_id": "Member ID", "item_id": "photo", "timestamp": "Faved At"}
    items = {"item_id": "id", "latitude": "lat", "longitude": "lng", "tags": "keywords"}
    assert sources_for(tmp_path, files) == {
        "likes": ("faves: 2026 é.csv.gz", likes),
        "items": ("images.jsonl", items),
        "users": ("members", {"user_id": "id"}),
        "photos": ("uploads.tsv", {}),
        "products": ("shop.csv", {"product_id": "sku", "title": "name"}),
    }


def test_with_no_products_photos_are_the_catalog(tmp_path):
    files = {
        "log.csv": "Exported today\n\nuserId,photoId\n",
        "photos.csv": "photo_id,user_id,tags\n",
    }
    assert sources_for(tmp_path, files)["items"] == ("photos.csv", {"item_id": "photo_id"})


def test_a_column_that_cannot_be_guessed_is_left_to_fill_in(tmp_path):
    found = sources_for(tmp_path, {"ratings.csv": "user,what,rating\n"})
    assert found["likes"][1] == {"user_id": "user", "item_id": "FILL_IN"}


@pytest.mark.parametrize(
    ("name", "cells", "drafted"),
    [
        ("Book-Rating", ["1", "3.5", "4", "5"], {"min_rating": 4}),
        ("playCount", ["0", "7"], {"columns": {"weight": "playCount"}}),
        (
            "action",
            ["View", "fave", "unfave"],
            {"events": {"fave": 1, "unfave": "undo", "view": 0}},
        ),
        ("action", ["fave"], {"columns": {}}),
        ("event_type", ["1", "2"], {"columns": {}}),
        ("is_deleted", ["true", "false"], {"columns": {}}),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_what_ratings_weights_and_events_mean_is_drafted(tmp_path, suffix, name, cells, drafted):
    likes = pd.DataFrame({"user_id": 1, "item_id": 2, name: cells, "email": "ann@example.com"})
    save = {
        "csv": partial(likes.to_csv, index=False),
        "jsonl": partial(likes.to_json, orient="records", lines=True),
        "parquet": likes.to_parquet,
    }
    save[suffix](tmp_path / f"likes.{suffix}")
    write_config([tmp_path], config := tmp_path / "config.yaml")
    assert load_config(config).sources.likes.model_dump(include=set(drafted)) == drafted
    assert "ann@" not in config.read_text()


def test_it_needs_data_and_overwrites_nothing(tmp_path):
    with pytest.raises(ConfigError, match="no file looks like likes"):
        write_config([tmp_path], config := tmp_path / "config.yaml")
    config.write_text("mine")
    with pytest.raises(ConfigError, match="is there already"):
        write_config([tmp_path], config)
    assert config.read_text() == "mine"
