import io

import pyarrow as pa
import pytest

from npr_spark.category_paths import split_path
from npr_spark.errors import DataError
from npr_spark.products.taxonomy_files import parse_odp, parse_taxonomy_text
from npr_spark.products.trees import TopicTree

ODP = b"""<?xml version="1.0" encoding="UTF-8"?>
<RDF xmlns:r="http://www.w3.org/TR/RDF/" xmlns:d="http://purl.org/dc/elements/1.0/"
     xmlns="http://dmoz.org/rdf/">
  <Topic r:id=""/>
  <Topic r:id="Top/Shopping"/>
  <Topic r:id="Top/Shopping_Malls/Large"/>
  <Topic r:id="Top/Shopping/Pets/Dog_Beds"><link r:resource="http://example.org/"/></Topic>
  <ExternalPage about="http://example.org/">
    <d:Title>Snug</d:Title><d:Description>Baskets &amp; mats.</d:Description>
    <topic>Top/Shopping/Pets/Dog_Beds</topic>
  </ExternalPage>
  <Topic r:id="Top/Arts/Film"/>
</RDF>"""


@pytest.mark.parametrize(
    "path", ["A > B c", "A>B  c", '["A >> B c"]', '["A", "B c"]', " A > B c >"]
)
def test_paths_split_however_written(path):
    assert split_path(path) == ("A", "B c")


def test_parents_are_implied_and_shallow_leaves_repeat():
    tree = TopicTree.from_rows([("B", None), ("A > X > Y", "why"), ("A > Z", ""), (None, "none")])
    assert tree.paths == ["A", "A > X", "A > X > Y", "A > Z", "B"]
    assert tree.descriptions == ["", "", "why", "", ""]
    assert tree.layers[tree.leaves].tolist() == [[0, 1, 2], [0, 3, 3], [4, 4, 4]]
    assert tree.sizes.tolist() == [2, 1, 1, 1, 1]


def test_the_brand_tree_has_two_layers():
    brands = {"category": ["Sport > Gear", None, "X"], "brand": ["Stridex", "Acme", " "]}
    tree = TopicTree.from_brands(pa.table(brands))
    assert tree.paths == ["Other", "Other > Acme", "Sport Gear", "Sport Gear > Stridex"]


@pytest.mark.parametrize(
    "text",
    [
        "# Format: {GID} : {Name}\n\ngid://shop/Category/p-1     : Pets > 3 - Pack Toys\n",
        "\ufeff# Version: 1\r\n1 - Pets\r\n22 - Pets > 3 - Pack Toys\r\n",
        "Pets > 3 - Pack Toys",
    ],
)
def test_published_text_files(text):
    assert parse_taxonomy_text(text.encode()).paths == ["Pets", "Pets > 3 - Pack Toys"]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"# only this", "no categories"), (b"Caf\xe9", "UTF-8")]
)
def test_an_unusable_text_file_is_refused(content, cause):
    with pytest.raises(DataError, match=cause):
        parse_taxonomy_text(content)


@pytest.mark.parametrize("subtree", ["Shopping", "Top/Shopping/"])
def test_odp_keeps_one_subtree_with_the_text_of_its_sites(subtree):
    tree = parse_odp(io.BytesIO(ODP), subtree)
    assert tree.rows() == [("Pets", ""), ("Pets > Dog Beds", "Snug Baskets & mats.")]


def test_odp_errors_name_their_cause():
    with pytest.raises(DataError, match="no topics below Top/Sports/"):
        parse_odp(io.BytesIO(ODP), "Sports")
    with pytest.raises(DataError, match="not well-formed"):
        parse_odp(io.BytesIO(ODP[:-20]))
