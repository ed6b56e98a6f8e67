"""Both champions through `load_model`, `spark_udf` and `mlflow models serve`."""

import mlflow
import pandas as pd
import photo_site
import pytest
from photo_site import SETTINGS, K, ranked
from pyspark.sql import functions as F

from benchmarks.servers import BIN, environment, free_port, invoke, serving
from npr_spark import Recommender
from npr_spark.errors import DataError

NAMES = {"image_model": "main.site.images", "product_model": "main.site.products"}
IMAGES, PRODUCTS = (f"models:/{name}@champion" for name in NAMES.values())
BIG = 2**62 + 1


@pytest.fixture(scope="module")
def site(spark, tmp_path_factory):
    """Its users have uploads, some items are denied, and its ids need all their 64 bits."""
    frames = {name: spark.createDataFrame(rows) for name, rows in photo_site.tables().items()}
    for name, rows in frames.items():
        ids = {"user_id", "item_id", "owner_id"}.intersection(rows.columns)
        frames[name] = rows.withColumns({n: F.substring(n, -4, 4).cast("long") + BIG for n in ids})
    filters = {"images": {"denied": frames["items"].where("item_id % 5 = 0"), "per_owner": 2}}
    folder = tmp_path_factory.mktemp("registry")
    recommender = Recommender(spark, folder, mlflow=NAMES, filters=filters, **SETTINGS)
    images = ranked(recommender.fit(frames["likes"], frames["items"]).recommend())
    products = recommender.recommend_products(frames["photos"], frames["products"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", recommender.config.tracking_uri())
        yield frames, images, ranked(products, "product_id")


def photos_by_user(photos):
    return photos.groupBy("user_id").agg(F.collect_list(F.struct("tags")).alias("photos"))


def test_the_image_model_gives_the_batch_lists_with_their_filters(site):
    _, lists, _ = site
    answer = mlflow.pyfunc.load_model(IMAGES).predict(pd.DataFrame({"user_id": list(lists)}))
    assert answer["item_ids"].tolist() == list(lists.values())
    assert not [item for item in lists[BIG] if (item - BIG) % 4 == 0 or item % 5 == 0]


def test_the_image_model_takes_k_exclusions_and_a_new_users_likes(site):
    frames, lists, _ = site
    model, user = mlflow.pyfunc.load_model(IMAGES), BIG + 9
    asked = pd.DataFrame({"user_id": [user, user], "exclude": [lists[user][:1], None]}, [7, 3])
    answer = model.predict(asked, {"k": 1})["item_ids"]
    assert answer.to_dict() == {7: lists[user][1:2], 3: lists[user][:1]}

    liked = [row.item_id for row in frames["likes"].where(F.col("user_id") == user).collect()]
    twin, nobody = model.predict(pd.DataFrame({"liked": [liked + liked, []]}))["item_ids"]
    assert twin == lists[user] != nobody
    assert len(nobody) == K
    with pytest.raises(DataError, match="k must be from 1"):
        model.predict(asked, {"k": 0})
    for cell in ("7", ["seven"]):
        with pytest.raises(DataError, match="liked has to hold"):
            model.predict(pd.DataFrame({"liked": [cell]}))


def test_no_id_loses_a_digit_beside_nulls(spark, site):
    """As floats, all of this site's ids are one number."""
    frames, lists, _ = site
    model, user = mlflow.pyfunc.load_model(IMAGES), BIG + 9
    liked = [row.item_id for row in frames["likes"].where(F.col("user_id") == user).collect()]
    best, second, *_ = lists[user]
    columns = {"liked": [None, [*liked, None]], "exclude": [[best, None], None]}
    for ids in (pd.array([user, None], "Int64"), [str(user), None]):
        answer = model.predict(pd.DataFrame({"user_id": ids, **columns}), {"k": 1})
        assert answer["item_ids"].tolist() == [[second], [best]]
    with pytest.raises(DataError, match="lose digits"):
        model.predict(pd.DataFrame({"user_id": [float(user), None], **columns}))

    rows = list(zip([user, None], *columns.values(), strict=True))
    asked = spark.createDataFrame(rows, "user_id long, liked array<long>, exclude array<long>")
    udf = mlflow.pyfunc.spark_udf(spark, IMAGES, params={"k": 1})
    for given in ([F.struct(*asked.columns)], asked.columns):
        found = asked.coalesce(1).select(udf(*given)["item_ids"]).collect()
        assert [row[0] for row in found] == [[second], [best]]


def test_the_product_model_gives_the_batch_lists_and_takes_k_and_exclusions(site):
    frames, _, lists = site
    model, photos = mlflow.pyfunc.load_model(PRODUCTS), frames["photos"].toPandas()
    answer = model.predict(photos[["user_id", "tags"]])["product_ids"]
    assert answer.tolist() == [lists[user] for user in photos.user_id]

    tags = [["tent"], ["tent"]]
    (tents, _) = model.predict(pd.DataFrame({"tags": tags}), {"k": 2})["product_ids"]
    assert [name[:4] for name in tents] == ["tent"] * 2
    asked = pd.DataFrame({"tags": tags, "exclude": [tents, None]})
    others, same = model.predict(asked, {"k": 2})["product_ids"]
    assert same == tents
    assert others[0].startswith("tent")
    assert not set(others) & set(tents)


def test_spark_udf_gives_the_batch_lists(spark, site):
    frames, image_lists, product_lists = site
    users = frames["likes"].select("user_id").distinct()
    images = mlflow.pyfunc.spark_udf(spark, IMAGES)
    for given in ("user_id", F.struct("user_id")):
        found = users.select("user_id", images(given)["item_ids"]).collect()
        assert dict(found) == image_lists
    products, photos = mlflow.pyfunc.spark_udf(spark, PRODUCTS), photos_by_user(frames["photos"])
    found = photos.select("user_id", products(F.struct("photos"))["product_ids"]).collect()
    assert dict(found) == product_lists
    tagged = spark.createDataFrame([(["tent"],)], "tags array<string>")
    assert tagged.select(products("tags")["topics"][0]).first()[0] == "Hiking > Tent"


@pytest.mark.parametrize("model", [IMAGES, PRODUCTS])
def test_mlflow_serves_the_batch_lists(site, tmp_path, model):
    frames, image_lists, product_lists = site
    if model == IMAGES:
        column, lists = "item_ids", image_lists
        rows = [{"user_id": user} for user in lists]
    else:
        column, lists = "product_ids", product_lists
        rows = [row.asDict(True) for row in photos_by_user(frames["photos"]).collect()]
    port = free_port()
    command = BIN / "mlflow", "models", "serve", "-m", model, "-p", port, "--env-manager", "local"
    with serving(command, port, tmp_path / "serve.log", environment()):
        answers = invoke(port, rows)
        assert [answer[column] for answer in answers] == [lists[row["user_id"]] for row in rows]
        best, second, *_ = lists[rows[0]["user_id"]]
        assert invoke(port, [rows[0] | {"exclude": [best]}], k=1)[0][column] == [second]
