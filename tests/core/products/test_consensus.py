from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from products.helpers import ToyTextModel, fit_products
from scipy import sparse

from npr_spark.products.mentions import Mentions
from npr_spark.products.methods.consensus import Consensus
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.words import build_vocabulary
from npr_spark.products.trees import TopicTree

TEXT_MODEL = ToyTextModel()


def branches(rows):
    return [row["topic"].split(" > ")[0] for row in rows]


def test_a_recurring_subject_beats_passing_ones(fit, ask):
    assert branches(ask(fit(k=4), "dog", "dog,hat", "dog", "jeans", "shoes")) == ["Pets"] * 4


def test_gear_place_and_award_tags_decide_nothing(fit, ask):
    noise = "nikon,d90,explore,2008,london,50mm"
    assert ask(fit(), noise) == []
    assert ask(fit(), *[noise] * 9, "litter") == ask(fit(), "litter")


def test_more_tags_can_be_ignored(fit, ask):
    assert ask(fit(ignore=("Hats", "stridex")), "hat,stridex") == []


@pytest.mark.parametrize(("tags", "branch"), [("apple", "Food"), ("apple,iphone", "Electronics")])
def test_a_word_takes_its_sense_from_its_neighbours(fit, ask, tags, branch):
    assert branches(ask(fit(k=2), tags)) == [branch] * 2


@pytest.mark.parametrize("tag", ["hotdog", "hot dogs"])
def test_a_hot_dog_is_no_dog(fit, ask, tag):
    assert set(branches(ask(fit(), tag))) == {"Food"}


def test_photos_teach_which_tags_go_together(products, ask):
    photos = pa.table({"tags": [["beagle", "dog"], ["beagle", "dog", "hat"]]})
    assert ask(fit_products(products), "beagle") == []
    first = ask(fit_products(products, photos=photos), "beagle", "beagle")[0]
    assert first["topic"].startswith("Pets > Dog Supplies")
    assert first["evidence"] == ["beagle"]


def test_a_text_model_bridges_words_and_is_not_needed_to_answer(fit, ask):
    assert ask(fit(), "puppy") == []
    model = fit(text_model=TEXT_MODEL)
    assert ask(model, "puppy")[0]["topic"].startswith("Pets > Dog Supplies")
    assert ask(model, "kerala") == []


def test_a_text_model_tells_names_from_everyday_words(fit):
    model = fit(text_model=TEXT_MODEL)
    ordinary = dict(zip(model.parts.brands.terms, model.parts.brands.ordinary, strict=True))
    assert (ordinary["woofco"], ordinary["stridex"]) == (True, False)


def test_a_text_model_places_a_category_whose_words_differ(ask):
    taxonomy = pa.table({"path": ["Dog", "Hats"]})
    products = pa.table({"product_id": [1], "title": ["Rope"], "category": ["Puppy"]})
    model = fit_products(products, taxonomy=taxonomy, text_model=ToyTextModel())
    assert [row["topic"] for row in ask(model, "dog")] == ["Dog"]


def test_ordinary_words_are_not_joined_into_a_topic():
    model = fit_products(pa.table({"product_id": [1], "title": ["Ham"], "category": ["Meats"]}))
    photos = pa.table({"user_id": [1, 2], "title": ["Me at the lake", "Meat at the lake"]})
    assert model.recommend(photos)["user_id"].to_pylist() == [2]


@pytest.mark.parametrize("categories", [["101", "102"], ["Home", "Outdoor"]])
def test_category_names_need_no_usable_word(ask, categories):
    products = pa.table({"product_id": [1, 2], "title": ["leash", "wok"], "category": categories})
    model = fit_products(products, text_model=ToyTextModel())
    assert [row["product_id"] for row in ask(model, "leash", "leash")] == [1]


@pytest.mark.parametrize(("link_to_laptop", "branch"), [(0, "Food"), (0.2, "Electronics")])
def test_a_word_is_cued_by_the_company_that_its_neighbour_keeps(link_to_laptop, branch):
    tree = TopicTree.from_rows((name, None) for name in ("Electronics", "Food", "Software"))
    terms = ["apple", "laptop", "mac"]
    matches = sparse.csr_array([[0.1, 0.9, 0], [1, 0, 0], [0, 0, 0.05]])
    links = sparse.csr_array([[0, 0, 0], [0, 0, 0], [0.5, link_to_laptop, 0]])
    method = Consensus.fit(tree, terms, matches, links, sparse.csr_array((3, 3)))
    photo = pa.table({"tags": [["apple", "mac"]]})
    votes = method.votes(Mentions.read(photo, np.zeros(1, int), build_vocabulary(terms), ()))
    assert tree.paths[votes.vectors.sum(axis=0).argmax()] == branch


def test_a_top_topic_means_what_is_under_it():
    tree = TopicTree.from_rows([("Hardware > Dog", None), ("Software > Hats", None)])
    close = Embeddings(ToyTextModel()).topic_similarity(["puppy"], tree)
    assert {tree.paths[topic] for topic in close.indices} == {"Hardware", "Hardware > Dog"}


@pytest.fixture(scope="module")
def hobbies():
    paths = [f"{top} > Kind {n}" for top in ("Chess", "Golf", "Yoga") for n in range(10)]
    return fit_products(pa.table({"product_id": paths, "title": paths, "category": paths}))


@pytest.mark.parametrize(
    ("photos", "places"),
    [
        (["golf"] * 6 + ["chess"] * 4, {"Golf": 6, "Chess": 4}),
        (["golf"] * 5 + ["chess"] * 4 + ["yoga"] * 3, {"Golf": 4, "Chess": 3, "Yoga": 3}),
        (["golf"] * 9 + ["chess"] * 3, {"Golf": 10}),
        (["golf"] * 3 + ["chess"] * 2, {"Golf": 10}),
        (["golf,chess"] * 4 + ["golf"], {"Golf": 10}),
    ],
)
def test_clear_hobbies_share_the_list_as_their_photos_do(hobbies, ask, photos, places):
    rows = ask(hobbies, *photos)
    assert Counter(branches(rows)) == places
    assert [row["evidence"] for row in rows] == [[top.lower()] for top in branches(rows)]


def test_hobbies_do_not_depend_on_who_shares_a_batch(hobbies, ask):
    pages = [["yoga"], ["golf"] * 4 + ["chess"] * 3, ["chess"], ["yoga", "golf", "chess"] * 3]
    users = [user for user, page in enumerate(pages) for _ in page]
    photos = pa.table({"user_id": users, "tags": [[tag] for page in pages for tag in page]})
    alone = [row["product_id"] for page in pages for row in ask(hobbies, *page)]
    assert hobbies.recommend(photos)["product_id"].to_pylist() == alone


def test_a_brand_is_judged_as_it_is_written():
    class Model(ToyTextModel):
        groups = ("brand company philips", "philip kitten")

    assert Embeddings(Model()).everyday_terms(["Philips", "Kittens", "Unheard"]) == {"kitten"}
