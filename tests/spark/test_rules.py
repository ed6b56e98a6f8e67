"""What the filters allow, from a catalog table and its source, with no model."""

import logging
import os

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from photo_site import ranked

from npr_spark.errors import DataError
from npr_spark.filters import definitions
from npr_spark.filters.listing import EXCLUSIONS, Listing
from npr_spark.filters.rules import IMAGES, PRODUCTS
from npr_spark.jobs.ingest import ingest
from npr_spark.workspace import Workspace

ITEMS = """\
item_id,owner_id,category,public,latitude,longitude
1,ann,Travel,true,0,0
2,ann,Travel,true,999,0
3,bob,Art > Nudes > Studio,true,,
4,bob,,true,,
5,,Travel,true,,
6,cat,Travel,false,,
7,cat,Travel,,,
8,dan,Travel,true,,
9,eve,Travel,true,,
10,eve,Travel,true,,
"""
PRODUCT_ROWS = """\
{"title": "Mug", "category": [["Gifts"], ["Home", "Drinkware"]], "stock": 1}
{"title": "Tent", "category": [["Outdoors"]], "stock": 1}
{"title": "Lamp", "category": [["Home", "Lighting"]], "stock": 0}
"""
FILES = {
    "likes.csv": "user_id,item_id\n" + "".join(f"fan,{n}\n" for n in range(1, 12)),
    "photos.csv": "photo_id,user_id,tags\n1,fan,tent\n",
    "deleted.csv": "user_id\ndan\n",
    "denied.csv": "item_id\n9.0\n",
    "blocks.csv": "user_id,item_id,owner_id\nfan,,eve\nbob,1,\ndan,2,\n",
    "products.json": PRODUCT_ROWS,
    "items.csv": ITEMS,
    "short.csv": "".join(ITEMS.splitlines(keepends=True)[:4]),
    "today.csv": ITEMS.replace("1,ann,Travel", "1,ann,Art > Nudes").replace("2,ann", "12,ann"),
    "empty.csv": "item_id,public\n",
}
ALL_FILTERS = (
    "filters.deleted_users=deleted.csv",
    "filters.images={eligible: public, denied: denied.csv, exclusions: blocks.csv}",
    "filters.images.denied_categories=[art >> nudes, Weapons]",
)


@pytest.fixture(scope="module")
def workspace_with(workspace_in, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    sources = {name: f"{name}.csv" for name in ("likes", "items", "photos")}
    sources["products"] = "products.json"
    ingest(workspace_in(folder, sources, "ingest.max_rejected_share=0.5"))
    return lambda *settings: workspace_in(folder, sources, *settings)


@pytest.fixture
def rules_with(workspace_with):
    return lambda *settings, of=IMAGES: workspace_with(*settings).rules(of)


def allowed(rules):
    return sorted(map(int, rules.listing.items["item_id"].to_pylist()))


def test_what_cannot_be_told_is_not_listed(rules_with, caplog):
    with caplog.at_level(logging.WARNING, "npr_spark"):
        rules = rules_with(*ALL_FILTERS).require_whole()
    assert allowed(rules) == [1, 2, 10]
    assert rules.left_out() == {
        "denied": 1,
        "denied category": 1,
        "not eligible": 2,
        "not in the source": 1,
        "of a deleted user": 1,
        "of unknown category": 1,
        "of unknown owner": 1,
    }
    assert caplog.messages == ["filters.images.denied_categories: nothing is in Weapons"]


def test_an_unknown_owner_or_category_matters_only_to_a_rule(rules_with):
    assert allowed(rules_with()) == [1, 2, 3, 4, 6, 7, 8, 9, 10]
    assert allowed(rules_with("filters.images.own_uploads=true")) == list(range(1, 11))


def test_lists_and_a_stored_listing_are_cut_alike(spark, rules_with, tmp_path, monkeypatch):
    rules, users = rules_with(*ALL_FILTERS), ["ann", "bob", "dan", "fan"]
    rows = [(user, item, item) for user in users for item in range(1, 12)]
    lists = spark.createDataFrame(rows, "user_id string, rank int, item_id long")
    expected = {"ann": [10], "bob": [2, 10], "fan": [1, 2]}
    assert ranked(rules.apply(lists)) == expected
    assert ranked(rules.apply(lists), "rank")["bob"] == [1, 2]

    monkeypatch.setattr("npr_spark.filters.rules.EXCLUSIONS_PER_BUCKET", 1)
    rules.save(tmp_path)
    listing = Listing.load(tmp_path)
    served = {
        user: [item for item in allowed(rules) if str(item) not in barred]
        for user, barred in zip(users, listing.barred(users), strict=True)
        if not listing.is_deleted(user)
    }
    assert served == expected


def test_a_cap_by_owner_cuts_lists_that_were_made_without_it(spark, rules_with):
    rows = [("fan", rank, item) for rank, item in enumerate([2, 9, 1, 10, 3])]
    lists = spark.createDataFrame(rows, "user_id string, rank int, item_id long")
    assert ranked(rules_with("filters.images.per_owner=1").apply(lists)) == {"fan": [2, 9, 3]}


def test_a_change_in_the_source_applies_before_it_is_ingested(rules_with):
    settings = "sources.items=today.csv", "filters.images.denied_categories=[Art]"
    assert allowed(rules_with(*settings).require_whole()) == [6, 7, 8, 9, 10]


def test_any_share_may_turn_private_but_a_short_source_is_a_fault(rules_with):
    assert allowed(rules_with("sources.items.where=item_id = '1'").require_whole()) == [1]
    short = rules_with("sources.items=short.csv", "filters.images.denied=denied.csv")
    assert allowed(short) == [1, 2, 3, 4, 6, 7, 8, 10]
    with pytest.raises(DataError, match="lacks 5 of the 8 items"):
        short.require_whole()


def test_deny_lists_apply_when_eligibility_cannot_be_read(rules_with):
    rules = rules_with(*ALL_FILTERS, "sources.items=empty.csv")
    assert allowed(rules) == [1, 2, 6, 7, 10]
    with pytest.raises(DataError, match=r"empty\.csv has no usable rows"):
        rules.require_whole()


def test_a_product_is_denied_by_any_of_its_categories(rules_with):
    filters = "filters.products={eligible: stock > 0, denied_categories: [Home > Drinkware]}"
    rules = rules_with(filters, of=PRODUCTS).require_whole()
    assert rules.left_out() == {"denied category": 1, "not eligible": 1}
    assert len(rules.listing.items) == 1


def test_rules_with_no_source_to_read_need_no_spark(workspace_with):
    config = workspace_with("filters.images.denied_categories=[Art]").config
    rules = Workspace(lambda: pytest.fail("Spark was started"), config).rules(IMAGES)
    assert allowed(rules) == [1, 2, 6, 7, 8, 9, 10]
    assert rules.metadata(1).rules


def test_a_new_rule_is_one_function(spark, rules_with, tmp_path, monkeypatch):
    def by_length(items, inputs):
        yield "too long", pc.greater(pc.utf8_length(items["item_id"]), 1)

    def not_bobs(inputs, columns):
        return spark.createDataFrame([("fan", "bob")], ["user_id", "owner_id"])

    for name, rule in {"ITEM_RULES": by_length, "USER_RULES": not_bobs}.items():
        monkeypatch.setattr(definitions, name, [*getattr(definitions, name), rule])
    rules = rules_with().require_whole()
    assert rules.left_out()["too long"] == 1
    lists = spark.createDataFrame(
        [("fan", n, n) for n in (3, 10, 1)], ["user_id", "rank", "item_id"]
    )
    assert ranked(rules.apply(lists)) == {"fan": [1]}
    rules.save(tmp_path)
    assert sorted(Listing.load(tmp_path).barred(["fan"])[0]) == ["3", "4"]


def test_a_listing_sees_exclusions_that_replace_those_it_has_read(tmp_path):
    listing = Listing(pa.table({"item_id": ["1", "2"]}), exclusions=tmp_path / "exclusions.parquet")
    for time, item in enumerate("12"):
        pq.write_table(pa.table([["fan"], [item], [None]], schema=EXCLUSIONS), listing.exclusions)
        os.utime(listing.exclusions, (time, time))
        assert listing.barred(["fan", "ann", None]) == [[item], [], []]
