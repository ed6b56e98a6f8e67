from math import asin, cos, exp, pi, radians, sin, sqrt

import numpy as np
import pyarrow as pa
import pytest
from sklearn.decomposition import PCA

from npr_spark.core.arrays import from_matrix, unit_rows
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.features.contexts import ALTERNATIVES, CONTEXTS, Nearby, Regions, Topics, Visual


def places(*points):
    latitude, longitude = zip(*points, strict=True)
    return pa.table({"latitude": pa.array(latitude, pa.float64()), "longitude": longitude})


def haversine(a, b):
    (lat1, lon1), (lat2, lon2) = map(radians, a), map(radians, b)
    h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * asin(sqrt(h))


def test_regions_hold_across_the_date_line_and_the_pole():
    items = places((0, 179.9), (0, -179.9), (0, 180), (89.9, 0), (89.9, 180), (None, None))
    vectors, present = Regions.fit(items, 256, bandwidth_km=100).transform(items)
    assert vectors[:5].argmax(axis=1).tolist() == [0, 0, 0, 1, 1]
    assert present.tolist() == [True] * 5 + [False]
    assert vectors.shape == (6, 2)
    assert not vectors[5].any()


def test_influence_is_the_papers_kernel_of_the_distance_between_centres():
    # A region with far outliers, whose spread reaches the other, and a tight one with σ = 0.
    wide, tight, outliers = (0.0, 0.0), (0.0, 2.0), [(0, -8.0)] * 4
    items = places(*[wide] * 40, *outliers, *[tight] * 9)
    vectors, _ = Regions.fit(items, 2, bandwidth_km=50).transform(items)
    sigma = np.std([0] * 40 + [haversine(wide, place) for place in outliers]) / 50

    def kernel(distance, spread):
        return exp(-0.5 * (distance / spread) ** 2) / (spread * sqrt(2 * pi))

    between = haversine(wide, tight) / 50
    assert vectors[0] == pytest.approx([kernel(0, sigma), kernel(between, sigma)], rel=1e-4)
    assert vectors[0, 1] > vectors[0, 0] / 2
    assert vectors[-1] == pytest.approx([0, kernel(0, 0.25)])


def test_a_small_catalog_gets_regions_of_many_items(rng):
    towns = np.array([(40, -74), (34, -118), (42, -88), (30, -95), (47, -122)]).repeat(30, axis=0)
    items = places(*(towns + rng.normal(0, 0.05, towns.shape)))
    vectors, _ = Regions.fit(items, 256).transform(items)
    assert np.bincount(vectors.argmax(axis=1)).tolist() == [30] * 5


@pytest.mark.parametrize("degrees", [0.05, 5])
def test_the_bandwidth_follows_the_scale_of_the_data(rng, degrees):
    items = places(*rng.normal(0, degrees, (3000, 2)))
    regions = Regions.fit(items, max_regions=64)
    assert 16 <= len(regions.centres) <= 64
    assert 0.01 < regions.bandwidth_km[0] / (111 * degrees) < 0.3


def test_nearby_vectors_agree_as_much_as_their_places_are_close():
    spots = [(60, 179.999), (60, -179.999), (60.005, 180), (61, 180)]
    items = places(*spots, (None, None))
    vectors, present = Nearby.fit(items, dimensions=4096, bandwidth_km=1).transform(items)
    distances = np.array([haversine(spots[0], spot) for spot in spots])
    kernel = np.mean([np.exp(-0.5 * (distances / km) ** 2) for km in (1 / 8, 1 / 4, 1 / 2, 1)], 0)
    assert vectors @ vectors[0] == pytest.approx([*kernel, 0], abs=0.05)
    assert present.tolist() == [True] * 4 + [False]


def test_visual_vectors_are_the_principal_components(rng):
    raw = (rng.normal(size=(300, 8)) * 0.7 ** np.arange(8)) @ rng.normal(size=(8, 4096)) + 3
    present = np.arange(300) != 5
    items = pa.table({"visual": from_matrix(raw.astype(np.float32), present)})
    vectors, found = Visual.fit(items, dimensions=128).transform(items)
    expected = PCA(4).fit_transform(unit_rows(raw[present]))
    assert found.tolist() == present.tolist()
    assert np.abs(vectors[present, :4]) == pytest.approx(np.abs(expected), abs=1e-3)
    assert not vectors[5].any()


def test_topics_read_tags_title_and_description_and_drop_rare_terms():
    items = pa.table(
        {
            "tags": [["Snow_Board", "once"], None, ["東京"], ["東京", "CAFÉ"], ["rare"]],
            "title": [None, "snow", "Cafe\u0301!", None, None],
            "description": [None, "a board.", None, None, ""],
        }
    )
    topics = Topics.fit(items, dimensions=5, min_items=2, max_terms=100)
    vectors, present = topics.transform(items)
    assert sorted(topics.vocabulary.to_pylist()) == ["board", "cafe\u0301", "snow", "東京"]
    assert present.tolist() == [True, True, True, True, False]
    assert vectors[0] == pytest.approx(vectors[1])
    assert vectors[0] == pytest.approx(-vectors[2])
    assert Topics.from_bytes(topics.to_bytes()).transform(items[2:])[0] == pytest.approx(
        vectors[2:]
    )


def test_the_papers_58k_terms_fit(rng):
    terms = rng.permutation(np.arange(58_000).repeat(3)).reshape(-1, 29)
    items = pa.table({"tags": [[f"t{term}" for term in row] for row in terms]})
    topics = Topics.fit(items, dimensions=20, min_items=2, max_terms=100_000)
    assert topics.basis.shape == (58_000, 20)


def test_a_context_with_nothing_to_learn_is_left_out():
    assert Topics.fit(pa.table({"title": ["one", "two"]}), 5, min_items=2, max_terms=9) is None
    assert Topics.fit(pa.table({"title": ["same", "same"]}), 5, min_items=2, max_terms=9) is None
    assert Visual.fit(pa.table({"visual": [[1.0, 2.0]] * 3}), 5) is None
    assert Regions.fit(places((None, 1.0)), 5) is None


@pytest.mark.parametrize(
    ("name", "method", "settings"),
    [
        ("topic", "lda", (12, 3, 1000)),
        ("visual", "autoencoder", (16,)),
        ("visual", "unreduced", (16,)),
    ],
)
def test_a_footnotes_alternative_finds_the_same_neighbours_as_pca(name, method, settings):
    items = synthetic_likes(users=10, items=400, likes=100, visual=128)[1]
    lacking = items.take([0, None])
    kind, usual = ALTERNATIVES[method], CONTEXTS[name].fit(items, *settings)
    fitted = kind.from_bytes(kind.fit(items, *settings).to_bytes())
    ours, theirs = (unit_rows(each.transform(items)[0]) for each in (fitted, usual))
    assert ours.shape[1] == (128 if method == "unreduced" else settings[0])
    nearest = (theirs @ theirs.T - 2 * np.eye(400)).argmax(axis=1)
    assert (ours * ours[nearest]).sum(axis=1).mean() > (0.2 if method == "unreduced" else 0.5)
    assert abs((ours * np.roll(ours, 1, axis=0)).sum(axis=1).mean()) < 0.1
    vectors, present = fitted.transform(lacking)
    assert (present.tolist(), vectors.dtype, vectors[1].any()) == ([True, False], np.float32, False)
