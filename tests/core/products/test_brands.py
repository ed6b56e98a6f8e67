import pyarrow as pa
import pytest
from products.helpers import fit_products

BRAND_TREE = pa.table(
    {
        "category": ["Sport", "Pets"],
        "brand": ["Stridex", "Barkly"],
        "description": ["maker of sneakers", "chain of dog shops"],
    }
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
    ordinary = dict(zip(model.parts.brands.terms, model.parts.brands.ordinary, strict=True))
    assert ordinary == {
        "apple": True,
        "nikon": True,
        "skinny": True,
        "stridex": False,
        "woofco": False,
    }
    # `Leather Skinny Boot` has the word, but the brand's jeans gain nothing by it.
    assert "Denim Skinny Fit" not in listed(ask(fit(k=2), "skinny"))
    assert all("Pets" in row["topic"] for row in ask(fit(k=4), "dog", "dog", "dog", "skinny"))
    assert ask(model, "black") == []


def with_products(products, *rows):
    """From (title, category, brand)."""
    more = [dict(zip(products.column_names, (row[0], *row), strict=True)) for row in rows]
    return pa.concat_tables([products, pa.Table.from_pylist(more, products.schema)])


@pytest.mark.parametrize(
    ("spelling", "ordinary"), [("{} Royal Mug", True), ("{} Case for Royal Phones", False)]
)
def test_a_word_that_many_makers_use_is_ordinary(products, ask, spelling, ordinary):
    others = [(spelling.format(maker), "Gifts", maker) for maker in ("Ab", "Cd", "Ef")]
    model = fit_products(with_products(products, ("Royal Racket", "Tennis", "Royal"), *others))
    assert ("Royal Racket" in listed(ask(model, "royal"))) != ordinary


def test_photos_show_that_a_name_is_an_ordinary_word(products, ask):
    products = with_products(products, ("Storm Ladder", "Fitness", "Storm"))
    tags = [[*pair, f"n{n}"] for n in range(10) for pair in (["storm"], ["stridex", "shoes"])]
    model = fit_products(products, photos=pa.table({"tags": tags}))
    assert ask(model, "storm") == []
    assert {"Stridex Cap", "Stridex Runner"} <= set(listed(ask(model, "stridex")))
    assert listed(ask(fit_products(products), "storm")) == ["Storm Ladder"]


@pytest.mark.parametrize(
    ("column", "text"),
    [("title", "Stridex and Ryan"), ("comments", "Stridex"), ("tags", ["aunt stridex"])],
)
def test_a_name_among_other_words_needs_corroboration(fit, column, text):
    def answer(*subjects):
        photos = {"user_id": [1] * (len(subjects) + 1), "borrowed_tags": [*subjects, None]}
        photos[column] = [None] * len(subjects) + [text]
        return fit(k=2).recommend(pa.table(photos)).to_pylist()

    assert answer() == []
    assert [row["topic"].split(" > ")[0] for row in answer(["dog"])] == ["Pets"] * 2
    assert listed(answer(["hat"])) == ["Stridex Cap", "Wool Beanie"]


def test_a_long_list_begins_as_a_short_one(products, ask):
    more = [(f"Toy {n}", f"Pets > Dog Supplies > Kind {n}", None) for n in range(30)]
    products = with_products(products, *more)
    short, long = (ask(fit_products(products, k=k), *["dog"] * 8, "stridex") for k in (10, 20))
    assert long[:10] == short
    assert {"Stridex Cap", "Stridex Runner"} <= set(listed(short))
    assert len(set(listed(long))) == 20
    assert [row["score"] for row in long] == sorted((row["score"] for row in long), reverse=True)


def test_a_title_does_not_join_its_words_into_a_brand(ask):
    products = pa.table({"product_id": [1, 2], "title": ["Stri Dex Cap", "Stridex Boot"]})
    model = fit_products(products, brands=BRAND_TREE)
    assert listed(ask(model, "stridex")) == [2]


def test_an_ordinary_name_counts_beside_its_topic(fit, ask):
    first = ask(fit(), "nikon,camera")[0]
    assert (first["product_id"], first["evidence"]) == ("Nikon D90 Body", ["nikon"])


def test_a_borrowed_tag_names_no_brand(fit):
    photos = pa.table({"user_id": [1], "borrowed_tags": [["stridex"]]})
    assert len(fit(method="huim").recommend(photos)) == 0


def test_the_brand_tree_finds_brands_in_titles(products, ask):
    unbranded = products.select(["product_id", "title", "category"])
    model = fit_products(unbranded, method="huim", brands=BRAND_TREE)
    assert set(listed(ask(model, "stridex"))) == {"Stridex Cap", "Stridex Runner"}


def test_a_brand_that_is_not_stocked_suggests_its_trade(products, ask):
    first = ask(fit_products(products, brands=BRAND_TREE), "barkly")[0]
    assert first["topic"].startswith("Pets > Dog Supplies")


@pytest.mark.parametrize(
    ("tree", "tag", "topic"),
    [(BRAND_TREE, "sneakers", "Sport > Stridex"), (None, "woofco", "Pets > Woofco")],
)
def test_brands_can_be_the_topic_space(products, ask, tree, tag, topic):
    model = fit_products(products, method="huim", space="brands", brands=tree)
    assert ask(model, tag)[0]["topic"] == topic
