import pytest

from npr_spark.products.text.words import joined_term, known_terms, phrases_among, terms, words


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
    vocabulary = {"dog", joined_term("Hot Dogs")}
    found = list(known_terms("My dog ate two Hot Dogs!", vocabulary, phrases_among(["Hot Dog"])))
    assert found == [("dog", "dog"), ("hotdog", "hot dogs")]


@pytest.mark.parametrize("text", ["Me at the lake", "go at night", "So fa", "car pet"])
def test_words_join_only_as_a_known_phrase(text):
    vocabulary = {"meat", "goat", "sofa", "carpet", "hotdog"}
    assert list(known_terms(text, vocabulary, phrases_among(["Hot Dogs", "Meats"]))) == []


@pytest.mark.parametrize("word", ["किताब", "ギター", "バス", "パス", "กีฬา", "자전거", "чай"])
def test_marks_that_spell_a_word_stay_in_it(word):
    assert words(f"({word}), {word}!") == [word, word]


@pytest.mark.parametrize(
    ("written", "word"),
    [("ｷﾞﾀｰ", "ギター"), ("Καφές", "καφες"), ("كِتَاب", "كتاب"), ("Phở", "pho"), ("dog❤️", "dog")],
)
def test_optional_marks_go(written, word):
    assert words(written) == [word]
