"""Telling, without Spark, which columns decide what is a like."""

import pytest
from pydantic import ValidationError

from npr_spark.config.sources import Likes
from npr_spark.ingest.feedback import is_harmless, role_of

NAMES = {
    "rating": ["rating", "Book-Rating", "stars", "reviewScore", "rating:float", "overall"],
    "weight": ["weight", "playcount", "play_count", "plays", "confidence", "Quantity"],
    "event": ["action", "eventType", "EVENT_TYPE", "behavior_type", "event.name", "type", "liked"],
    "removal": ["deleted", "isDeleted", "disliked"],
    None: ["event_id", "event_time", "rated_at", "transaction", "device_type", "start", "email"],
}


@pytest.mark.parametrize("role", NAMES)
def test_usual_names_are_known(role):
    assert {name: role_of(name) for name in NAMES[role]} == dict.fromkeys(NAMES[role], role)


@pytest.mark.parametrize(
    ("role", "values", "harmless"),
    [
        ("event", ["Favorite"], True),
        ("event", ["view"], False),
        ("event", ["like_removed"], False),
        ("event", ["true", ""], False),
        ("weight", ["1.0"], True),
        ("weight", ["0"], False),
        ("rating", [""], True),
        ("rating", ["4", "5"], False),
        ("removal", ["false", ""], True),
        ("removal", ["true"], False),
    ],
)
def test_only_a_plain_like_on_every_row_is_harmless(role, values, harmless):
    assert is_harmless(role, values) is harmless


def test_events_are_named_in_any_case_and_need_a_like():
    source = Likes(table="t", events={"Fave": 2, 1: 0.1, False: 0, "hide": -1, "unfave": "undo"})
    assert source.liking_events() == ["fave", "1"]
    with pytest.raises(ValidationError, match="at least one like"):
        Likes(table="t", events={"view": 0, "unfave": "undo"})
    with pytest.raises(ValidationError, match="two meanings"):
        Likes(table="t", events={"fave": 1, "FAVE": 0})
