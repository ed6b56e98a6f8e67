import numpy as np
import pyarrow as pa
import pytest

from npr_spark.core.products.fitting import fit_products
from npr_spark.core.products.trees import TopicTree


class ToyTextModel:
    """The words of a group share a direction, and each other word has its own."""

    groups = ("dog puppy", "paris london tokyo rome kerala", "brand company stridex")

    def words(self):
        return [*" ".join(self.groups).split(), "woofco", *(f"filler{n}" for n in range(50))]

    def embed(self, texts):
        vectors = np.array([sum(map(self._direction, text.split())) for text in texts], np.float32)
        return [vector / np.linalg.norm(vector) for vector in vectors]

    def _direction(self, word):
        meaning = next((group for group in self.groups if word in group.split()), word)
        return np.random.default_rng(list(meaning.encode())).normal(size=512)


def branches(rows):
    return [row["topic"].split(" > ")[0] for row in rows]


def test_a_recurring_subject_beats_passing_ones(fit, ask):
    assert branches(ask(fit(k=4), "dog", "dog,hat", "dog", "jeans", "shoes")) == ["Pets"] * 4


def test_gear_place_and_award_tags_decide_nothing(fit, ask):
    noise = "nikon,d90,explore,2008,london,50mm"
    assert ask(fit(), noise) == []
    assert ask(fit(), *[noise] * 9, "litter") == ask(fit(), "litter")


def test_more_tags_can_be_ignored(fit, ask):
    assert ask(fit(ignore=["Hats", "stridex"]), "hat,stridex") == []


@pytest.mark.parametrize(("tags", "branch"), [("apple", "Food"), ("apple,iphone", "Electronics")])
def test_a_word_takes_its_sense_from_its_neighbours(fit, ask, tags, branch):
    assert branches(ask(fit(k=2), tags)) == [branch] * 2


@pytest.mark.parametrize("tag", ["hotdog", "hot dogs"])
def test_a_hot_dog_is_no_dog(fit, ask, tag):
    assert set(branches(ask(fit(), tag))) == {"Food"}


def test_photos_teach_which_tags_go_together(products, ask):
    photos = pa.table({"tags": [["beagle", "dog"], ["beagle", "dog", "hat"]]})
    assert ask(fit_products(products), "beagle") == []
    first = ask(fit_products(products, photos=photos), "beagle")[0]
    assert first["topic"].startswith("Pets > Dog Supplies")
    assert first["evidence"] == ["beagle"]


def test_a_text_model_bridges_words_and_is_not_needed_to_answer(products, ask):
    assert ask(fit_products(products), "puppy") == []
    model = fit_products(products, text_model=ToyTextModel())
    assert ask(model, "puppy")[0]["topic"].startswith("Pets > Dog Supplies")
    assert ask(model, "kerala") == []


def test_a_text_model_tells_names_from_everyday_words(products, ask):
    model = fit_products(products, text_model=ToyTextModel())
    ordinary = dict(zip(model.brands.terms, model.brands.ordinary, strict=True))
    assert (ordinary["woofco"], ordinary["stridex"]) == (True, False)


def test_a_text_model_places_a_category_whose_words_differ(ask):
    taxonomy = TopicTree.from_rows([("Dog", ""), ("Hats", "")])
    products = pa.table({"product_id": [1], "title": ["Rope"], "category": ["Puppy"]})
    model = fit_products(products, taxonomy=taxonomy, text_model=ToyTextModel())
    assert [row["topic"] for row in ask(model, "dog")] == ["Dog"]
