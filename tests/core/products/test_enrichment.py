import pickle

import numpy as np
import pyarrow as pa
import pytest

from npr_spark.errors import DataError
from npr_spark.products.enrichment import TagPool
from npr_spark.products.settings import EnrichmentSettings


def photos(*rows, first_id=0):
    visual, tags = zip(*rows, strict=True)
    return pa.table(
        {"photo_id": range(first_id, first_id + len(rows)), "visual": visual, "tags": tags}
    )


POOL = photos(
    ([1, 0.1, 0], ["dog", "nikon", "rex"]),
    ([9, 0, 0], ["Dogs", "nikon"]),
    ([0, 1, 0], ["car"]),
    ([0.1, 1, 0], ["car"]),
    ([1, 0, 0], []),
    (None, ["dog"]),
)


def test_a_photo_borrows_what_its_neighbours_agree_on():
    new = photos(([2, 0, 0], []), ([0, 2, 0], []), ([0, 0, 1], []), (None, []), first_id=100)
    assert TagPool.fit(POOL).borrow(new).to_pylist() == [["Dogs"], ["car"], [], []]


def test_a_photo_is_not_its_own_neighbour():
    borrowed = TagPool.fit(POOL, EnrichmentSettings(least_votes=1)).borrow(POOL)
    assert borrowed[0].as_py() == ["Dogs"]
    assert borrowed[1].as_py() == ["rex", "Dogs"]


@pytest.mark.parametrize("rows", [[4], [5]])
def test_an_empty_pool_lends_nothing(rows):
    assert TagPool.fit(POOL.take(rows)).borrow(POOL).to_pylist() == [[]] * 6


def test_a_large_pool_is_searched_by_cells_and_finds_the_same_tags():
    random = np.random.default_rng(0)
    subjects = random.normal(size=(26, 16))
    labels = np.arange(5200) % 26
    vectors = subjects[labels] + random.normal(scale=0.1, size=(5200, 16))
    names = [[f"subject{chr(97 + label)}x"] for label in labels]
    pool = TagPool.fit(photos(*zip(vectors.tolist(), names, strict=True)))
    assert max(map(pool.index.invlists.list_size, range(pool.index.nlist))) < 500
    pool = pickle.loads(pickle.dumps(pool))  # as it goes to an executor
    assert pool.index.nprobe == 16
    new = photos(*((subject, []) for subject in subjects.tolist()), first_id=9000)
    assert pool.borrow(new).to_pylist() == names[:26]


@pytest.mark.parametrize(
    ("vectors", "cause"),
    [([[1, 0]], "the pool's have 3"), ([[1], [1, 0]], "differ in length"), ([[np.nan] * 3], "NaN")],
)
def test_bad_vectors_are_refused(vectors, cause):
    with pytest.raises(DataError, match=cause):
        TagPool.fit(POOL).borrow(photos(*((vector, []) for vector in vectors)))
