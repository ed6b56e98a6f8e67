"""What holds for every method."""

import json
import shutil

import pandas as pd
import pyarrow as pa
import pytest
from products.helpers import fit_products

from npr_spark.errors import DataError
from npr_spark.products import model as model_module
from npr_spark.products.model import ProductModel

PHOTOS = pa.table(
    {
        "user_id": [2**62 + 1, 5, 2**62 + 1, 6, 7],
        "tags": [["dog"], ["hats"], ["leash", None], None, ["stridex"]],
    }
)


@pytest.fixture(params=["default", "huim", "argo"])
def method(request):
    return request.param


def test_two_products_from_each_of_the_best_subcategories(fit, ask, method):
    rows = ask(fit(method=method, k=4), "Dogs,leash,leashes", "dog supplies")
    assert [row["topic"].split(" > ")[-1] for row in rows] == ["Leashes"] * 2 + ["Bowls"] * 2
    assert [row["rank"] for row in rows] == [1, 2, 3, 4]
    assert rows[0]["score"] > rows[-1]["score"] > 0
    assert {"leash", "leashes"} & set(rows[0]["evidence"])


def test_a_long_list_has_every_matching_title_once(fit, ask, method):
    rows = ask(fit(method=method, k=50), "pets")
    titles = [" ".join(row["product_id"].lower().split()) for row in rows if "Pets" in row["topic"]]
    assert len(titles) == len(set(titles)) == 6


@pytest.mark.parametrize(
    ("column", "value", "evidence"),
    [
        ("tags", ["Red Hats"], "Red Hats"),
        ("title", "My two hats!", "hats"),
        ("comments", "what a hat", "hat"),
        ("comments", ["wow", "what a hat"], "hat"),
        ("borrowed_tags", ["hat"], "hat"),
    ],
)
def test_every_kind_of_text_counts(fit, method, column, value, evidence):
    first = (
        fit(method=method).recommend(pa.table({"user_id": ["007"], column: [value]})).to_pylist()[0]
    )
    assert (first["user_id"], first["topic"], first["evidence"]) == (
        "007",
        "Clothing > Hats",
        [evidence],
    )


def test_no_evidence_gives_no_rows(fit, ask, method):
    model = fit(method=method)
    assert ask(model, "zzzz", "") == []
    assert model.recommend(PHOTOS.slice(0, 0)).schema == model.schema(pa.int64())


def test_lists_do_not_depend_on_who_shares_a_batch(fit, method, monkeypatch):
    model = fit(method=method)
    together = model.recommend(PHOTOS)
    assert together["user_id"].unique().to_pylist() == [2**62 + 1, 5, 7]
    monkeypatch.setattr(model_module, "_SCORES_PER_BATCH", 1)
    assert model.recommend(PHOTOS).equals(together)


def test_a_saved_model_answers_alike(fit, method, tmp_path):
    model = fit(method=method, ignore=("hats",))
    model.save(tmp_path)
    assert ProductModel.load(tmp_path).recommend(PHOTOS).equals(model.recommend(PHOTOS))
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".parquet", ".safetensors"}


def test_a_model_of_format_1_has_no_screen_and_no_least_score(fit, ask, tmp_path):
    model = fit()
    model.save(tmp_path)
    for part in ("screen", "withheld"):
        shutil.rmtree(tmp_path / part)
    (tmp_path / "candidates").rename(tmp_path / "shelves")
    header = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(header | {"format_version": 1}))
    old = ProductModel.load(tmp_path)
    assert ask(old, "leash,hospital")[:3] == ask(model, "leash")[:3] != []
    assert ask(old, "rope") != ask(model, "rope") == []
    assert len(old.withheld) == 0


def test_a_restriction_fills_the_places_of_products_that_went(fit, ask, method):
    model = fit(method=method, k=2)
    gone = ask(model, "leash")[0]["product_id"]
    rest = [product for product in model.parts.candidates.ids.to_pylist() if product != gone]
    rows = ask(model.restricted_to(pa.array([*rest, "unknown"])), "leash")
    leashes = {"Rope Leash", "Chain Leash", "Long Leash"}
    assert {row["product_id"] for row in rows} == leashes - {gone}
    assert ask(model, "leash")[0]["product_id"] == gone


def test_a_restriction_reaches_brands_and_may_leave_nothing(fit, ask, method):
    model = fit(method=method)
    rows = ask(model.restricted_to(pa.array(["Stridex Cap"])), "stridex")
    assert [row["product_id"] for row in rows] == ["Stridex Cap"]
    assert ask(model.restricted_to(pa.array([], pa.string())), "stridex,leash") == []


def test_pandas_tables_give_the_same_lists(fit, products):
    photos = PHOTOS.to_pandas().set_axis(list("abcde"))
    model = fit_products(products.to_pandas(), photos=photos)
    assert model.recommend(photos).equals(fit().recommend(PHOTOS).to_pandas())
    with pytest.raises(DataError, match="photos cannot be read"):
        model.recommend(pd.DataFrame({"user_id": [1, "a"]}))


def test_a_model_answers_only_after_its_fit():
    with pytest.raises(DataError, match="not been fitted"):
        ProductModel().recommend(PHOTOS)


def test_a_damaged_model_is_refused(fit, tmp_path):
    fit().save(tmp_path)
    (tmp_path / "method/arrays.safetensors").write_bytes(b"cut")
    with pytest.raises(DataError, match="whole product model"):
        ProductModel.load(tmp_path)


def hats(count, **columns):
    ids = [2**60 + number for number in range(count)]
    titles = [f"Style {number}" for number in range(count)]
    return pa.table({"product_id": ids, "title": titles, "category": ["Hats"] * count, **columns})


def test_the_seed_picks_products_whatever_their_order(ask):
    def picked(products, seed):
        model = fit_products(products, k=2, seed=seed)
        return [row["product_id"] for row in ask(model, "hat")]

    assert picked(hats(50), 1) == picked(hats(50)[::-1], 1) != picked(hats(50), 2)


def test_priority_comes_before_the_seed(ask):
    rows = ask(fit_products(hats(4, priority=[None, -1, 9, 3])), "hat")
    assert [row["product_id"] - 2**60 for row in rows] == [2, 3, 1, 0]


def test_titles_alone_make_a_catalog(ask, method):
    products = pa.table({"product_id": [1, 2], "title": ["Acme dog leash", "Iron wok"]})
    rows = ask(fit_products(products, method=method), "dog")
    assert [row["product_id"] for row in rows] == [1]


def test_a_catalog_of_nothing_but_stop_words_matches_no_one(ask):
    assert ask(fit_products(pa.table({"product_id": [1], "title": ["The 2"]})), "dog") == []


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"title": ["a"]}, "no product_id column"),
        ({"product_id": [1]}, "no title column"),
        ({"product_id": [], "title": []}, "no products"),
        ({"product_id": [1, None], "title": ["a", "b"]}, "empty in 1 of 2"),
        ({"product_id": [1, 1], "title": ["a", "b"]}, "repeat the product_id"),
        ({"product_id": [1], "title": ["a"], "priority": ["high"]}, "priority must be double"),
    ],
)
def test_a_bad_catalog_is_refused(columns, cause):
    with pytest.raises(DataError, match=cause):
        fit_products(pa.table(columns))
