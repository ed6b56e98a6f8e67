import pytest

from npr_spark.errors import DataError
from npr_spark.products.precision import precision_by_rank


def test_two_users_worked_by_hand():
    judgements = ["perfect", "irrelevant", "Relevant ", "relevant", "perfect", None, "perfect"]
    assert precision_by_rank([1, 2, 3, 1, 2, 3, 4], judgements, k=3).to_pydict() == {
        "rank": [1, 2, 3],
        "judged": [2, 4, 5],
        "ap": [2 / 2, 3 / 4, 4 / 5],
        "wap": [1.5 / 2, 2.5 / 4, 3 / 5],
    }


def test_nothing_judged_gives_no_figure():
    assert precision_by_rank([2], ["relevant"], k=2)["wap"].to_pylist() == [None, 0.5]


@pytest.mark.parametrize(
    ("rank", "judgement", "cause"), [(1, "good", "'good'"), (0, "perfect", "start at 1")]
)
def test_bad_judgements_are_refused(rank, judgement, cause):
    with pytest.raises(DataError, match=cause):
        precision_by_rank([rank], [judgement], k=1)
