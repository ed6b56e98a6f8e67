"""Whatever the bytes, a parser of ours gives a result or names the fault. It is seeded."""

import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from npr_spark.category_paths import join_path, split_path
from npr_spark.config import load_config
from npr_spark.errors import ConfigError, DataError
from npr_spark.features.images.decoding import decode_image
from npr_spark.ingest.headers import SEPARATORS, find_header
from npr_spark.ingest.npy_files import NpyFile
from npr_spark.products.taxonomy_files import parse_odp, parse_taxonomy_text
from npr_spark.products.trees import TopicTree

seeded = settings(max_examples=200, derandomize=True, deadline=None)
ODP = b"""<?xml version="1.0" encoding="UTF-8"?><RDF xmlns:r="r">
<Topic r:id="Top/Shopping/Pets/Dogs"><Title>Dogs</Title></Topic></RDF>"""


def text_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map("".join)


def damaged(content):
    """With a few bytes changed, and perhaps cut short."""

    def apply(changes, length):
        return bytes(changes.get(place, byte) for place, byte in enumerate(content[:length]))

    places = st.integers(0, len(content) - 1)
    return st.builds(
        apply, st.dictionaries(places, st.integers(0, 255), max_size=3), st.none() | places
    )


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def assert_is_a_tree(tree):
    assert tree.layers[:, -1].tolist() == list(range(len(tree)))
    assert all(tree.find(split_path(path)) is not None for path in tree.paths)


@seeded
@given(st.lists(text_of("a", "B", ">", " ", '"', ",", '["', '"]', "\n", "\u00a0"), max_size=5))
def test_any_category_paths_make_a_tree(paths):
    assert_is_a_tree(tree := TopicTree.from_rows((path, None) for path in paths))
    assert {join_path(split_path(path)) for path in paths} - {""} <= set(tree.paths)


@seeded
@given(damaged(b"# v1\n1 - Pets\ngid://x/2 : Pets > Dogs\n"), damaged(ODP))
def test_published_taxonomies(text, dump):
    with suppress(DataError):
        assert_is_a_tree(parse_taxonomy_text(text))
    with suppress(DataError):
        assert_is_a_tree(parse_odp(io.BytesIO(dump)))


def test_a_tree_past_the_depth_limit_is_refused():
    assert len(parse_taxonomy_text(b"a > " * 31 + b"b")) == 32
    with pytest.raises(DataError, match="over 32 levels"):
        parse_taxonomy_text(b"a > " * 100_000)


@seeded
@given(st.lists(text_of("id", "ID", "_", "x", '"', " ", "\0", *SEPARATORS), min_size=1, max_size=4))
def test_any_lines_have_a_header_whose_names_are_distinct(lines):
    header = find_header(lines, SEPARATORS, ["id"])
    assert len({name.casefold() for name in header.names()}) == len(header.cells) > 0


@seeded
@given(damaged(saved(lambda file: np.save(file, np.ones((2, 3), np.float32)))))
def test_npy_files(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.npy").write_bytes(content)
    with suppress(DataError):
        file = NpyFile.open(str(path))
        assert file.read(0, file.rows).shape == (file.rows, file.width)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@seeded
@given(data=st.data())
def test_image_files(kind, data):
    content = data.draw(damaged(saved(lambda file: Image.new("RGB", (8, 8)).save(file, kind))))
    image = decode_image(content, max_pixels=10_000)
    assert (image.pixels is None) != (image.problem is None)


@seeded
@given(
    st.sampled_from(
        [
            "seed",
            "sources",
            "sources.likes",
            "sources.likes.columns",
            "train.l2",
            "spark.a",
            "warehouse",
            "",
        ]
    ),
    text_of(
        "1",
        "a",
        "[",
        "]",
        "{",
        "}",
        ":",
        " ",
        ",",
        "~",
        "*",
        "&",
        "!",
        "'",
        "\\0",
        '"',
        "2020-13-01",
        "=",
    ),
)
def test_overrides(tmp_path_factory, key, value):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.yaml").write_text("warehouse: out")
    with suppress(ConfigError):
        assert load_config(path, [f"{key}={value}"]).warehouse
