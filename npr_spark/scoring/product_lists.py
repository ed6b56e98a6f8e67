"""From users' photos to their products: the page, borrowed tags and the lists."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.products.enrichment import TagPool
from npr_spark.products.model import ProductModel
from npr_spark.transforms.arrow_udfs import arrow_schema, map_batches
from npr_spark.transforms.hashing import sample_of, uniform

PAGE_SIZE = 18  # Flickr's, when the paper was written
MOST_PHOTOS_A_USER = 2000
POOL_VALUES = 20_000_000  # floats; the pool goes to the executors with the task
WORDS = ("tags", "title", "comments", "borrowed_tags")


def chosen_photos(photos: DataFrame, *, one_page: bool) -> DataFrame:
    """The photos that speak for each user (§4.6): one page, or all up to a limit.

    The page is the one with the latest photo, or with no timestamps the first. A user with no
    page ids has their 18 most recent photos, or with no timestamps all.
    """
    time, page = (_or_null(photos, name) for name in ("timestamp", "page_id"))
    user = Window.partitionBy("user_id")
    place = F.row_number().over(user.orderBy(time.desc(), uniform(0, "photo_id"), "photo_id"))
    candidates, most = photos, F.lit(MOST_PHOTOS_A_USER)
    if one_page:
        pages = user.orderBy(page.isNull(), time.desc(), page.try_cast("decimal(38, 0)"), page)
        candidates = photos.withColumns(
            {"page": F.first(page).over(pages), "dated": F.count(time).over(user) > 0}
        ).where(page.eqNullSafe(F.col("page")))
        most = F.when(page.isNull() & F.col("dated"), PAGE_SIZE).otherwise(most)
    return candidates.withColumn("kept", place <= most).where("kept").select(*photos.columns)


def word_sample(photos: DataFrame, size: int, seed: int) -> DataFrame:
    """The words of some photos, from which the model learns what goes together."""
    rows = photos.select("photo_id", "user_id", *_words_among(photos))
    return sample_of(rows, size, seed, "photo_id", "user_id")


def pool_sample(photos: DataFrame, seed: int) -> DataFrame:
    """Tagged photos that lend their tags. One that several users share counts once."""
    tagged = _by_picture(photos).where((F.size("tags") > 0) & F.col("visual").isNotNull())
    width = tagged.select(F.size("visual")).first()
    some = sample_of(tagged, POOL_VALUES // (width[0] if width else 1), seed, "photo_id")
    # Titles and comments show which photos are too sensitive to lend their tags.
    columns = [*_words_among(photos), "visual"]
    return some.groupBy("photo_id").agg(*(F.min_by(n, "user_id").alias(n) for n in columns))


def with_borrowed_tags(photos: DataFrame, pool: TagPool) -> DataFrame:
    """Return the photos' ids and words, with `borrowed_tags`."""

    def borrow(batch: pa.Table) -> pa.Table:
        return batch.append_column("borrowed_tags", pool.borrow(batch))

    pictures, kept = _by_picture(photos), ["photo_id", "user_id", *_words_among(photos)]
    schema = arrow_schema(pictures, *kept).append(pa.field("borrowed_tags", pa.list_(pa.string())))
    return map_batches(pictures.select(*kept, "visual"), borrow, schema)


def product_lists(
    photos: DataFrame,
    model: Callable[[], ProductModel],
    schema: pa.Schema,
    exclusions: DataFrame | None,
) -> DataFrame:
    def lists(users: pa.Table) -> pa.Table:
        flat = pc.list_flatten(users["photos"])
        rows = pa.table(flat.flatten(), [field.name for field in flat.type])
        owners = users["user_id"].take(pc.list_parent_indices(users["photos"]))
        excluded = {}
        if "exclude" in users.column_names:
            excluded = dict(
                zip(
                    *users.select(["user_id", "exclude"]).drop_null().to_pydict().values(),
                    strict=True,
                )
            )
        return model().recommend(rows.append_column("user_id", owners), excluded)

    # A row for each user, so that no batch splits one. Sorted, so that evidence is repeatable.
    photo = F.struct("photo_id", *_words_among(photos))
    users = photos.groupBy("user_id").agg(F.sort_array(F.collect_list(photo)).alias("photos"))
    if exclusions is not None:
        users = users.join(exclusions, "user_id", "left")
    return map_batches(users, lists, schema)


def _by_picture(photos: DataFrame) -> DataFrame:
    """Ids that tell pictures apart, even where each user numbers their own from 1."""
    return photos.withColumn("photo_id", F.xxhash64("photo_id", "visual"))


def _words_among(photos: DataFrame) -> list[str]:
    return [name for name in WORDS if name in photos.columns]


def _or_null(rows: DataFrame, name: str) -> Column:
    return F.col(name) if name in rows.columns else F.lit(None).cast("string")
