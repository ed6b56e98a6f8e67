import pyarrow as pa
import pytest

from npr_spark.core.products.fitting import fit_products
from npr_spark.core.products.settings import ProductSettings
from npr_spark.core.products.trees import TopicTree

BRAND_TREE = TopicTree.from_brands(
    [("Sport", "Stridex", "maker of sneakers"), ("Pets", "Barkly", "chain of dog shops")]
)


def listed(rows):
    return [row["product_id"] for row in rows]


@pytest.mark.parametrize("method", ["default", "huim"])
def test_a_brand_shares_the_list_with_topics(fit, ask, method):
    rows = ask(fit(k=6, method=method), *["leash"] * 8, "Stridex")
    branded = [row for row in rows if row["product_id"].startswith("Stridex")]
    assert [row["evidence"] for row in branded] == [["Stridex"]] * 2
    assert rows[0]["topic"].endswith("Leashes")
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)


def test_a_brand_alone_leads_the_list(fit, ask):
    assert set(listed(ask(fit(), "stridex"))[:2]) == {"Stridex Cap", "Stridex Runner"}


def test_a_brand_offers_what_suits_the_user_first(fit, ask):
    assert listed(ask(fit(k=2), "stridex,hat"))[0] == "Stridex Cap"
    assert listed(ask(fit(k=2), "stridex,shoes"))[0] == "Stridex Runner"


def test_ordinary_words_are_not_brands_alone(fit, ask):
    model = fit()
    ordinary = dict(zip(model.brands.terms, model.brands.ordinary, strict=True))
    assert ordinary == {
        "apple": True,
        "nikon": True,
        "skinny": True,
        "stridex": False,
        "woofco": False,
    }
    assert ask(model, "black") == []
    assert ask(model, "dog", "dog", "dog", "black,skinny")[0]["topic"].startswith("Pets")


def test_an_ordinary_name_counts_beside_its_topic(fit, ask):
    first = ask(fit(), "nikon,camera")[0]
    assert (first["product_id"], first["evidence"]) == ("Nikon D90 Body", ["nikon"])


def test_a_borrowed_tag_names_no_brand(fit):
    photos = pa.table({"user_id": [1], "borrowed_tags": [["stridex"]]})
    assert len(fit(method="huim").recommend(photos)) == 0


def test_the_brand_tree_finds_brands_in_titles(products, ask):
    unbranded = products.select(["product_id", "title", "category"])
    model = fit_products(unbranded, ProductSettings(method="huim"), brand_tree=BRAND_TREE)
    assert set(listed(ask(model, "stridex"))) == {"Stridex Cap", "Stridex Runner"}


def test_a_brand_that_is_not_stocked_suggests_its_trade(products, ask):
    first = ask(fit_products(products, brand_tree=BRAND_TREE), "barkly")[0]
    assert first["topic"].startswith("Pets > Dog Supplies")


@pytest.mark.parametrize(
    ("tree", "tag", "topic"),
    [(BRAND_TREE, "sneakers", "Sport > Stridex"), (None, "woofco", "Pets > Woofco")],
)
def test_brands_can_be_the_topic_space(products, ask, tree, tag, topic):
    model = fit_products(products, ProductSettings(method="huim", space="brands"), brand_tree=tree)
    assert ask(model, tag)[0]["topic"] == topic
