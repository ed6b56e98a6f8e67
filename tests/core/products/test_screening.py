"""What is no evidence. All photos here are synthetic."""

from string import ascii_lowercase

import pyarrow as pa
import pytest
from products.helpers import ToyTextModel, fit_products

from npr_spark.products.enrichment import TagPool
from npr_spark.products.text.embeddings import Embeddings

TEXT_MODEL = ToyTextModel("hospital infirmary")


@pytest.mark.parametrize("method", ["default", "huim", "argo"])
@pytest.mark.parametrize(
    "words",
    [
        {"tags": ["leash", "stridex", "Chemo"]},
        {"tags": ["leash"], "title": "Omas Beerdigung"},
        {"tags": ["leash"], "comments": ["Rest in peace"]},
        {"tags": ["教会の前"], "borrowed_tags": ["leash"]},
        {"tags": ["leash"], "borrowed_tags": ["mosque"]},
        {"tags": ["leash", "infirmary"]},
    ],
)
def test_a_sensitive_photo_is_no_evidence(fit, method, words):
    model = fit(method=method, text_model=TEXT_MODEL)
    empty = {"user_id": 1, "tags": None, "title": None, "comments": None, "borrowed_tags": None}
    sensitive, other = empty | words, empty | {"tags": ["hats"]}
    assert len(model.recommend(pa.Table.from_pylist([sensitive]))) == 0
    lists = model.recommend(pa.Table.from_pylist([sensitive, other]))
    assert {tuple(evidence) for evidence in lists["evidence"].to_pylist()} == {("hats",)}


def test_sensitive_photos_teach_no_associations(products, ask):
    def answer(place):
        photos = pa.table({"tags": [["ward", "dog", place], ["ward", "dog", "hat", place]]})
        return ask(fit_products(products, photos=photos), "ward", "ward")

    assert answer("park") != answer("hospice") == []


def test_a_sensitive_photo_lends_only_the_tags_that_say_so():
    tags = [["blanket", "hospice"], ["blanket", "chemo"], ["blanket", "chemo"], ["kite"], []]
    visual = [[1, 0]] * 3 + [[0, 1], [1, 0]]
    photos = pa.table({"photo_id": range(5), "tags": tags, "visual": visual})
    assert TagPool.fit(photos).borrow(photos)[4].as_py() == ["chemo"]


def catalog(*paths):
    return pa.table({"product_id": paths, "title": paths, "category": paths})


@pytest.mark.parametrize(
    ("tags", "expected"),
    [("boot", True), ("boot,winter,nikon", True), ("boot,hafen,segeln,nikon", False)],
)
def test_a_false_friend_counts_only_among_known_words(ask, tags, expected):
    assert bool(ask(fit_products(catalog("Boots", "Hats")), tags, tags)) == expected


def test_a_passing_word_is_too_weak_until_it_recurs(fit, ask):
    model = fit()
    assert ask(model, "rope") == []
    assert ask(model, *["rope"] * 6)[0]["topic"].endswith("Leashes")


def test_one_word_among_many_is_too_weak(fit, ask):
    others = ",".join(f"{a}{b}x" for a in ascii_lowercase for b in ascii_lowercase)
    assert ask(fit(), "bowls") != ask(fit(), f"bowls,{others}") == []


@pytest.mark.parametrize("method", ["default", "huim", "argo"])
@pytest.mark.parametrize(
    ("misleading", "telling", "topic"),
    [
        ("food", "pet,food", "Pet Supplies > Food"),
        ("bridal,shower", "shower", "Bath > Shower"),
        ("screen shot", "screen", "Phones > Screens"),
        ("girl,teen", "dresses", "Girls > Dresses"),
    ],
)
def test_a_word_that_is_not_about_the_goods_gives_no_list(ask, method, misleading, telling, topic):
    paths = ["Pet Supplies > Food", "Bath > Shower", "Phones > Screens", "Girls > Dresses"]
    model = fit_products(catalog(*paths), method=method)
    assert ask(model, *[misleading] * 3) == []
    assert ask(model, *[telling] * 3)[0]["topic"] == topic


def test_a_distant_relative_of_the_best_topic_does_not_fill_the_list(ask):
    near = ["Sports > Swimming > Goggles", "Sports > Swimming > Fins"]
    model = fit_products(catalog(*near, "Sports > Golf > Balls", "Garden > Hoses"))
    assert {row["topic"] for row in ask(model, *["swimming"] * 3)} == set(near)


def test_a_word_that_the_model_knows_only_by_its_first_letters_means_nothing():
    class Model(ToyTextModel):
        def words(self):
            return ["chimes", "dog", *(f"filler{n}" for n in range(50))]

    vectors = Embeddings(Model("chimes chiot")).word_vectors(["chiot", "puppy", "chimes"])
    assert vectors.any(axis=1).tolist() == [False, True, True]
