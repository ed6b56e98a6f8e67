import pytest

from npr_spark.core.products.words import known_terms, phrase, terms


@pytest.mark.parametrize(
    "pair",
    [
        "dog Dogs",
        "puppy puppies",
        "cookie cookies",
        "shoe shoes",
        "watch watches",
        "box boxes",
        "glass glasses",
        "tomato tomatoes",
        "cafe Café",
        "women women's",
    ],
)
def test_spellings_of_a_word_meet(pair):
    first, second = terms(pair)
    assert first == second


@pytest.mark.parametrize("pair", ["fish fishing", "car care", "bus bu", "bass bas"])
def test_different_words_stay_apart(pair):
    first, second = terms(pair)
    assert first != second


def test_the_longest_known_phrase_wins():
    vocabulary = {"dog", phrase("Hot Dogs")}
    found = list(known_terms("My dog ate two Hot Dogs!", vocabulary))
    assert found == [("dog", "dog"), ("hotdog", "hot dogs")]
