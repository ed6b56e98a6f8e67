"""From photos and image files to product lists, with real Spark, Delta and MLflow."""

from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pyarrow as pa
import pytest
from PIL import ExifTags, Image
from tiny_network import save_network

from npr_spark.errors import DataError
from npr_spark.filters import rules
from npr_spark.image_cache.features import with_image_features
from npr_spark.ingest.catalogs import with_product_ids
from npr_spark.jobs.evaluate import evaluate
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.products import products
from npr_spark.products.model import ProductModel
from npr_spark.scoring.product_lists import chosen_photos, pool_sample, product_lists
from npr_spark.storage.model_files import loaded

PHOTOS = """\
photo_id,user_id,tags,title,comments,image
1,007,"tent,nikon",,,red1.png
2,007,tent,,,red2.png
3,ann,guitar,,,blue1.png
4,ann,guitar,,,blue2.png
5,untagged,,,,red3.png
6,titled,,My new guitar,,gone.png
7,praised,,,"Nice tent, truly",broken.png
8,vague,"nikon,2008",,,
"""
PRODUCTS = """\
product_id,title,category,priority,description
t1,Dome tent,Outdoors > Tents,1,Sleeps two
t2,Tunnel tent,Outdoors > Tents,3,
t3,Tunnel tent,Outdoors > Tents,2,
g1,Folk guitar,Music > Guitars,2,
g2,Bass guitar,Music > Guitars,1,
"""
TAXONOMY = "# Version 1\n1 - Outdoors > Tents\n2 - Music > Guitars\n3 - Food > Fruit\n"
JUDGEMENTS = "user_id,product_id,judgement\n007,t2,perfect\n007,t1,irrelevant\nann,g1,relevant\n"


def save_image(path, colour, latitude=None):
    exif = Image.Exif()
    if latitude:
        gps = ExifTags.GPS
        position = {gps.GPSLatitude: (latitude, 0, 0), gps.GPSLongitude: (20, 0, 0)}
        exif[ExifTags.IFD.GPSInfo] = position
    Image.new("RGB", (40, 30), colour).save(path, exif=exif)


@pytest.fixture(scope="module")
def workspace(workspace_in, tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    files = {"photos.csv": PHOTOS, "products.csv": PRODUCTS, "taxonomy.txt": TAXONOMY}
    files |= {"judgements.csv": JUDGEMENTS}
    for name, text in (files | {"broken.png": "no image"}).items():
        (folder / name).write_text(text)
    for name in ("red1", "red2", "red3", "blue1", "blue2"):
        save_image(folder / f"{name}.png", name[:-1], latitude=10)
    save_network(folder / "network")
    sources = {Path(name).stem: name for name in files} | {
        "likes": pa.table({"user_id": [1, 1], "item_id": [0, 1]}),
        "items": pa.table(
            {
                "item_id": [0, 1, 2],
                "image": ["red1.png", "blue1.png", "gone.png"],
                "latitude": [None, -30.0, None],
                "longitude": [None, 5.0, None],
            }
        ),
    }
    settings = [
        "features.images.network=network",
        "products.text_model=null",
        "products.enrichment.neighbours=2",
        "recommend.k=2",
    ]
    workspace = workspace_in(folder, sources, *settings)
    with pytest.MonkeyPatch.context() as patch:  # as for large inputs; other tests have small ones
        patch.setattr("npr_spark.scoring.product_lists.MAX_PHOTOS_IN_DRIVER", 0)
        patch.setattr("npr_spark.jobs.products.SMALL_CATALOG", 0)
        for job in (ingest, products, features):
            job(workspace)
    return workspace


def test_tags_titles_comments_and_similar_photos_all_lead_to_products(workspace):
    lists = defaultdict(list)
    for row in sorted(workspace.warehouse.read("product_recommendations").rows.collect()):
        lists[row.user_id].append((row.product_id, row.topic, row.evidence))
    tents = [(product, "Outdoors > Tents", ["tent"]) for product in ("t2", "t1")]
    guitars = [(product, "Music > Guitars", ["guitar"]) for product in ("g1", "g2")]
    assert lists == {
        "007": tents,
        "untagged": tents,
        "praised": tents,
        "ann": guitars,
        "titled": guitars,
    }
    run = workspace.registry.champion("npr-spark-products").run
    assert run.client.get_run(run.id).data.metrics["users_without_evidence"] == 1


def test_the_driver_gives_the_lists_that_the_executors_gave(workspace):
    files = workspace.registry.champion("npr-spark-products").run.files()
    model, photos = loaded(files, "products", ProductModel.load), workspace.warehouse.read("photos")
    lists = product_lists(workspace, photos, lambda: model, workspace.rules(rules.PRODUCTS))
    stored = workspace.warehouse.read("product_recommendations").to_arrow(lists.columns)
    order = [("user_id", "ascending"), ("rank", "ascending")]
    assert lists.toArrow().sort_by(order).to_pylist() == stored.sort_by(order).to_pylist()


def test_the_registered_model_answers_for_new_tags(workspace):
    run = workspace.registry.champion("npr-spark-products").run
    model = mlflow.pyfunc.load_model(run.files("model").uri)
    answer = model.predict(pd.DataFrame({"tags": [["Guitars"], ["d90"], ["tents"]]}))
    assert answer["product_ids"].tolist() == [["g1", "g2"], [], ["t2", "t1"]]
    one_user = pd.DataFrame({"user_id": ["a"] * 3, "tags": [["tent"], ["guitar"], ["guitar"]]})
    assert model.predict(one_user)["product_ids"].tolist() == [["g1", "g2"]] * 3


def test_evaluate_gives_ap_and_wap_by_rank(workspace, workspace_in):
    folder = Path(workspace.config.warehouse).parent
    assert evaluate(workspace_in(folder, {"judgements": "judgements.csv"})).products == [
        {"rank": 1, "judged": 2, "ap": 1, "wap": 0.75},
        {"rank": 2, "judged": 3, "ap": 2 / 3, "wap": 0.5},
    ]


def test_items_files_feed_the_visual_and_geo_contexts(workspace):
    rows = sorted(workspace.warehouse.read("item_features").rows.collect())
    assert [(bool(row.geo), bool(row.visual)) for row in rows] == [(True, True)] * 2 + [
        (False, False)
    ]
    items = with_image_features(workspace, workspace.warehouse.read("items").rows)
    positions = sorted(map(tuple, items.select("item_id", "latitude", "longitude").collect()))
    assert positions == [(0, 10, 20), (1, -30, 5), (2, None, None)]


def test_each_file_is_extracted_once_until_it_changes(workspace):
    def recorded():
        rows = workspace.warehouse.read("image_features").rows.collect()
        return sorted((Path(row.image).stem, (row.problem or "").partition(":")[0]) for row in rows)

    readable = [(name, "") for name in ("red1", "red2", "red3", "blue1", "blue2")]
    once = sorted([*readable, ("broken", "corrupt"), ("gone", "missing")])
    assert recorded() == once
    save_image(Path(workspace.config.warehouse).parent / "broken.png", "green")
    with_image_features(workspace, workspace.warehouse.read("photos").rows)
    assert recorded() == sorted([*once, ("broken", "")])


def test_photos_that_each_user_numbers_from_one_all_lend_their_tags(spark):
    rows = [(1, user, ["tag"], [float(user), 1.0]) for user in (1, 2, 3)] + [
        (1, 4, ["tag"], [3.0, 1.0])
    ]
    photos = spark.createDataFrame(rows, ["photo_id", "user_id", "tags", "visual"])
    assert pool_sample(photos, seed=0).count() == 3


def test_which_photos_speak_for_a_user(spark):
    def day(number):
        return datetime(2020, 1, 1) + timedelta(number)

    rows = [
        *(("paged", n, str(n // 20), day(n)) for n in range(40)),
        *(("paged, undated", n, str(9 + n // 20), None) for n in range(40)),
        *(("dated", n, None, day(n)) for n in range(40)),
        *(("bare", n, None, None) for n in range(40)),
    ]
    photos = spark.createDataFrame(
        rows, "user_id string, photo_id long, page_id string, timestamp timestamp"
    )

    def chosen(one_page):
        found = chosen_photos(photos, one_page=one_page).toPandas()
        return found.groupby("user_id").photo_id.agg(sorted).to_dict()

    ranges = {"paged": (20, 40), "paged, undated": (0, 20), "dated": (22, 40), "bare": (0, 40)}
    assert chosen(True) == {user: list(range(*span)) for user, span in ranges.items()}
    assert chosen(False) == {user: list(range(40)) for user in ranges}


def test_generated_product_ids_survive_reordering_and_repeats(spark):
    def ids(rows):
        return sorted(
            with_product_ids(spark.createDataFrame(rows, "title string, brand string")).collect()
        )

    rows = [("a", None), ("a", "b"), ("ab", None)]
    assert ids(rows) == ids([*rows[::-1], rows[0]])
    assert len(ids(rows)) == 3


def test_filters_compose_and_product_lists_stay_full(workspace_in, tmp_path):
    catalog = pa.table(
        {
            "title": [f"Tent {n}" for n in range(7)],
            "product_id": range(7),
            "category": ["Outdoors > Tents"] * 6 + ["Outdoors > Tents > Toys"],
            "priority": [6, 5, 4, 3, 2, 1, 9],
            "in_stock": [False, *[True] * 6],
        }
    )
    photos = pa.table({"photo_id": [1, 2, 3], "user_id": list("abc"), "tags": [["tent"]] * 3})
    files = {
        "denied": "product_id\n1",
        "seen": "user_id,product_id\na,2\na,3",
        "gone": "user_id\nc",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    workspace = workspace_in(
        tmp_path,
        {"photos": photos, "products": catalog},
        *("products.text_model=null", "recommend.k=2", "filters.deleted_users=gone.csv"),
        "filters.products={eligible: in_stock, denied: denied.csv, exclusions: seen.csv}",
        "filters.products.denied_categories=[Outdoors > Tents > Toys]",
    )
    ingest(workspace)
    products(workspace)
    lists = sorted(workspace.warehouse.read("product_recommendations").rows.collect())
    assert [(row.user_id, row.product_id) for row in lists] == [
        ("a", 4),
        ("a", 5),
        ("b", 2),
        ("b", 3),
    ]


def test_a_job_that_serves_nobody_says_why_and_withheld_goods_are_named(workspace_in, tmp_path):
    catalog = pa.table(
        {
            "product_id": [1, 2],
            "title": ["Dome tent", "Merlot red wine"],
            "category": ["Outdoors > Tents", "Drinks > Wine"],
        }
    )
    photos = pa.table({"photo_id": [1], "user_id": ["a"], "tags": [["wine"]], "visual": [[1.0]]})
    sources, no_text_model = {"photos": photos, "products": catalog}, "products.text_model=null"
    ingest(workspace := workspace_in(tmp_path, sources, no_text_model))
    with pytest.raises(DataError, match=r"nobody would get a list .* no user's photos have words"):
        products(workspace)
    assert workspace.warehouse.find("product_recommendations") is None
    (withheld,) = workspace.warehouse.read("withheld_products").rows.collect()
    assert (withheld.title, withheld.reason) == ("Merlot red wine", "alcohol")

    (tmp_path / "gone.csv").write_text("user_id\na")
    with pytest.raises(DataError, match="nobody would get a list"):
        products(workspace_in(tmp_path, sources, no_text_model, "filters.deleted_users=gone.csv"))

    allowing = "filters.products.allowed_categories=[Drinks > Wine]"
    products(workspace_in(tmp_path, sources, no_text_model, allowing))
    assert workspace.warehouse.read("product_recommendations").rows.first().product_id == 2
