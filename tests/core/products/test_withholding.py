"""Sensitive goods are in no list. All products here are synthetic."""

import numpy as np
import pyarrow as pa
import pytest
from products.helpers import ToyTextModel, fit_products

from npr_spark.errors import DataError
from npr_spark.products import candidates
from npr_spark.products.model import ProductModel
from npr_spark.products.safety import withholding
from npr_spark.products.safety.goods import KINDS, GoodsClassifier
from npr_spark.products.text.embeddings import Embeddings
from npr_spark.products.text.word_lists import read_sections


def shop(*rows):
    """From (category, title), with one ordinary product added. Titles are the ids."""
    categories, titles = zip(*rows, ("Kitchen > Pans", "Iron wok"), strict=True)
    return pa.table({"product_id": titles, "title": titles, "category": categories})


def reasons(model):
    return {row["product_id"]: row["reason"] for row in model.withheld.to_pylist()}


def listed(rows):
    return {row["product_id"] for row in rows}


@pytest.mark.parametrize(
    ("category", "title", "reason"),
    [
        ("Clothing > Lingerie > Sets", "Midnight rose", "underwear"),
        ("Clothing > Sale", "Boy's briefs", "underwear"),
        ("Mode > Damenunterwäsche", "Modell Anna", "underwear"),
        ("Gifts", "Sex toy", "adult"),
        ("Разное", "Презервативы", "intimate"),
        ("Kitchen > Tools", "Steel speculum", "medical"),
        ("雑貨", "上腕式血圧計", "medical"),
        ("Sport", "Luftgewehr", "weapons"),
        ("Gifts", "Laphroaig 10", "alcohol"),
        ("Sport", "Air pistol", "weapons"),
        ("Gifts", "Red wine in a glass bottle", "alcohol"),
        ("Food, Drinks & Tobacco > Cigars", "Corona", "tobacco"),
        ("Food, Drinks & Tobacco > Rice", "Basmati", None),
        ("Tools", "Glue gun", None),
        ("Kitchen > Wine Glasses", "Crystal wine glass", None),
        ("Kitchen", "Kitchen knife", None),
        ("Drinks", "Ginger beer", None),
        ("Decor", "Brass bell", None),
        ("Jewellery", "Surgical steel stud", None),
        ("Clothing > Swimwear", "Striped bikini", None),
    ],
)
def test_words_decide_without_a_text_model(category, title, reason):
    assert reasons(fit_products(shop((category, title)))) == ({title: reason} if reason else {})


@pytest.mark.parametrize("space", ["categories", "brands"])
@pytest.mark.parametrize("method", ["default", "huim", "argo"])
def test_no_method_lists_a_product_that_is_withheld_by_word_or_meaning(
    ask, method, space, tmp_path
):
    titles = ["Acme whisky", "Usquebaugh", "Acme tent"]
    products = shop(*(("Camping", title) for title in titles))
    products = products.append_column("brand", pa.array(["Acme", "Acme", "Acme", None]))
    text_model = ToyTextModel("whisky usquebaugh")
    fit_products(products, method=method, space=space, text_model=text_model).save(tmp_path)
    model = ProductModel.load(tmp_path)
    assert reasons(model) == {"Acme whisky": "alcohol", "Usquebaugh": "alcohol"}
    assert listed(ask(model, "camping,acme,whisky")) == {"Acme tent"}


def test_a_large_catalog_has_all_that_is_a_candidate_read_and_no_more(monkeypatch):
    monkeypatch.setattr(withholding, "_SMALL_CATALOG", 2)
    monkeypatch.setattr(candidates, "_CANDIDATES_PER_TOPIC", 2)
    titles = ["Usquebaugh", "Awning", "Uisce", "Poteen", "Mallet", "Hooch"]
    products = shop(*(("Camping", title) for title in titles))
    products = products.append_column("priority", pa.array(range(7, 0, -1)))
    text_model = ToyTextModel("whisky usquebaugh uisce poteen hooch")
    model = fit_products(products, k=2, text_model=text_model)
    assert set(reasons(model)) == {"Usquebaugh", "Uisce", "Poteen"}
    assert set(model.parts.candidates.ids.to_pylist()) == {"Awning", "Mallet", "Iron wok"}


def test_a_doubtful_title_is_withheld_unless_it_is_like_its_category():
    classifier = GoodsClassifier(Embeddings(ToyTextModel()))
    scores = np.zeros((3, len(KINDS)))
    scores[:, KINDS.index("adult")] = 0.5
    kinds = classifier.of_titles(["Plug"] * 3, [("Gifts",), (), ("Plumbing", "Plug")], scores)
    assert kinds.any(axis=1).tolist() == [True, True, False]


def test_a_description_counts_where_its_words_and_its_meaning_agree():
    products = shop(("Gifts", "Glen Acme"), ("Gifts", "Acme tray"))
    descriptions = ["Single malt whisky", "Oak serving tray for tea, coffee, juice or whisky", None]
    products = products.append_column("description", pa.array(descriptions))
    assert reasons(fit_products(products, text_model=ToyTextModel())) == {"Glen Acme": "alcohol"}


def test_examples_hold_no_entries_of_word_lists():
    sections = [*read_sections("goods").values(), *read_sections("photos").values()]
    examples = [example for section in sections for example in section.examples]
    assert [example for example in examples if "_" in example or "*" in example] == []


def test_a_category_is_judged_by_its_meaning_and_by_most_of_its_titles():
    products = shop(("Usquebaugh", "Glen Acme"))
    model = fit_products(products, text_model=ToyTextModel("whisky usquebaugh"))
    assert reasons(model) == {"Glen Acme": "alcohol"}
    drinks = ["Merlot", "Vodka", "Gin", "Rum", "Lager", "Reserva"]
    products = shop(*(("Cellar", title) for title in [*drinks, "Corkscrew"]))
    assert set(reasons(fit_products(products))) == set(drinks)


def test_a_taxonomy_does_not_hide_the_shops_own_category():
    taxonomy = pa.table({"path": ["Clothing", "Kitchen > Pans"]})
    model = fit_products(shop(("Clothing > Lingerie", "Midnight rose")), taxonomy=taxonomy)
    assert reasons(model) == {"Midnight rose": "underwear"}


def test_withheld_products_take_no_candidates_place(ask):
    products = shop(*(("Camping", f"Rifle {n}") for n in range(300)), ("Camping", "Water bottle"))
    assert listed(ask(fit_products(products), "camping")) == {"Water bottle"}


def test_an_allowed_category_is_listed_with_all_below_it(ask, caplog):
    products = shop(("Drinks > Wine > Red", "Merlot"), ("Drinks > Wine Spirits", "Grappa"))
    model = fit_products(products, allowed_categories=["drinks>WINE", "Drinks > Mead", ""])
    assert reasons(model) == {"Grappa": "alcohol"}
    assert listed(ask(model, "wine")) == {"Merlot"}
    assert "Drinks > Mead" in caplog.text


@pytest.mark.parametrize("method", ["default", "huim", "argo"])
def test_words_about_children_never_bring_underwear_or_swimwear(ask, method):
    products = shop(("Beach", "Swimsuit"), ("Beach", "Cotton briefs"), ("Beach", "Spade"))
    model = fit_products(
        products,
        method=method,
        text_model=ToyTextModel("child sprog"),
        allowed_categories=["Beach"],
    )
    assert listed(ask(model, "beach")) == {"Swimsuit", "Cotton briefs", "Spade"}
    for child in ("daughter", "Mädchen", "6 years old", "うちの子供", "sprog"):
        assert listed(ask(model, "beach", child)) == {"Spade"}, child


def test_a_catalog_with_nothing_to_list_names_the_setting():
    with pytest.raises(DataError, match=r"\(alcohol\).*filters\.products\.allowed_categories"):
        fit_products(shop(("Wine", "Merlot")).slice(0, 1))
