"""A tree worked by hand. The leaves' documents are their paths and descriptions:

    1  a p  t t      2  a q  t      3  a r      4  b  t u

so `t` has g = (2, 1, 0, 1) / 4, and `u` has g = (0, 0, 0, 1).

Layer 1 has a (3 leaves, 2 with t) and b (1 leaf, with t). For t the local weights are 3/2 and 1,
which scale to .6 and .4, and the global weight is 2/2. For u they are 1 and 2/1.
Layer 2 has p, q, r and b again. For t: 1/3 each, and 4/3. For u: 1, and 4/1.
"""

import numpy as np
import pyarrow as pa
import pytest
from products.helpers import fit_products

from npr_spark.products.methods.huim import Huim
from npr_spark.products.trees import TopicTree

TAXONOMY = pa.table(
    {"path": ["a > p", "a > q", "a > r", "b"], "description": ["t t", "t", "", "t u"]}
)
TREE = TopicTree.from_taxonomy(TAXONOMY)
G = np.array([0.5, 0.25, 0, 0.25])
LAYER_1 = np.array([1.6, 1.6, 0, 1.4])
BY_DEPTH = {
    0: (G, [0, 0, 0, 1]),
    1: (G * LAYER_1, [0, 0, 0, 3]),
    2: (G * (LAYER_1 + 5 / 3), [0, 0, 0, 8]),
}


def vector(huim, term):
    return huim.enhanced.toarray()[huim.terms.index(term)]


@pytest.mark.parametrize(("depth", "worked"), [(0, 0), (1, 1), (2, 2), (9, 2), (None, 2)])
def test_enhanced_vectors(depth, worked):
    huim = Huim.fit(TREE, depth)
    np.testing.assert_allclose([vector(huim, "t"), vector(huim, "u")], BY_DEPTH[worked], rtol=1e-6)


def test_a_term_in_every_leaf_has_no_weight():
    huim = Huim.fit(TopicTree.from_rows([("a > p", ""), ("a > q", "")]))
    assert vector(huim, "a").tolist() == [0, 0]


@pytest.mark.parametrize(("method", "depth"), [("argo", 0), ("huim", 1)])
def test_scores_are_cosines_with_each_unique_tag_counted_once(method, depth):
    products = pa.table({"product_id": [1, 2], "title": ["x", "y"], "category": ["b", "a > p"]})
    model = fit_products(products, method=method, depth=1, taxonomy=TAXONOMY)
    photos = pa.table({"user_id": [7, 7], "tags": [["t"], ["t", "u"]]})
    rows = model.recommend(photos).to_pylist()

    user = np.add(*BY_DEPTH[depth])
    # The keywords a and p have g = (1, 1, 1, 0) / 3 and (1, 0, 0, 0), and both weigh 3 in layer 1.
    subcategories = np.array([[0, 0, 0, 1], np.array([4, 1, 1, 0]) / 18**0.5])
    assert [row["score"] for row in rows] == pytest.approx(
        subcategories @ user / np.linalg.norm(user)
    )
    assert [row["evidence"] for row in rows] == [["u", "t"], ["t"]]
