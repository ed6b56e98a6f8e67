"""From users' photos to their products: the page, borrowed tags and the lists."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from npr_spark.filters.rules import Rules
from npr_spark.image_cache.features import with_image_features
from npr_spark.products.mentions import TEXT_WEIGHTS
from npr_spark.products.model import ProductModel
from npr_spark.storage.delta import Table
from npr_spark.transforms.arrow_udfs import TableFunction, arrow_schema, map_batches
from npr_spark.transforms.hashing import sample_of, uniform
from npr_spark.transforms.list_filters import as_ids
from npr_spark.workspace import Workspace

PAGE_SIZE = 18  # Flickr's, when the paper was written
MAX_PHOTOS_PER_USER = 2000
WORD_SAMPLE = 200_000  # photos
POOL_VALUES = 20_000_000  # floats; the pool goes to the executors with the task
#: The driver answers for this many photos sooner than a Python worker imports its libraries.
MAX_PHOTOS_IN_DRIVER = 10_000


def product_lists(
    workspace: Workspace, table: Table, model: Callable[[], ProductModel], rules: Rules
) -> DataFrame:
    """Return the lists of the users in the table of photos. `model` loads it in any process."""
    settings, stored = workspace.config.products, model()
    in_driver = table.count() <= MAX_PHOTOS_IN_DRIVER
    photos = rules.of_present_users(table.rows)
    pool = None
    if settings.enrichment and "tags" in table.columns and {"visual", "image"} & {*table.columns}:
        from npr_spark.products.enrichment import TagPool  # and Faiss, which others do without

        photos, seed = with_image_features(workspace, photos), workspace.config.seed
        sample = pool_sample(photos, seed).toArrow()
        pool = TagPool.fit(sample, settings.enrichment, seed, stored.parts.screen)
    photos = chosen_photos(photos, one_page=settings.photos == "page")
    if pool:
        photos = _with_borrowed_tags(photos, pool.borrow, in_driver)

    # A row for each user, so that no batch splits one. Sorted, so that evidence is repeatable.
    photo = F.struct("photo_id", *_text_columns(photos))
    users = photos.groupBy("user_id").agg(F.sort_array(F.collect_list(photo)).alias("photos"))
    if (exclusions := exclusions_by_user(rules, photos)) is not None:
        users = users.join(exclusions, "user_id", "left")
    schema = stored.schema(table.schema.field("user_id").type)
    return _mapped(users, lambda batch: _lists_of(batch, model()), schema, in_driver)


def exclusions_by_user(rules: Rules, photos: DataFrame) -> DataFrame | None:
    """Return `user_id`, of the type that the photos have, and `exclude`, a list of ids as text."""
    if (pairs := rules.barred_pairs()) is None:
        return None
    typed = pairs.select(as_ids("user_id", photos.schema["user_id"].dataType), "item_id")
    return typed.groupBy("user_id").agg(F.collect_set("item_id").alias("exclude"))


def chosen_photos(photos: DataFrame, *, one_page: bool) -> DataFrame:
    """Return the photos that count for each user (§4.6): one page, or all up to a limit.

    The page is the one with the latest photo, or with no timestamps the first. A user with no
    page ids has their 18 most recent photos, or with no timestamps all.
    """
    time, page = (_or_null(photos, name) for name in ("timestamp", "page_id"))
    user = Window.partitionBy("user_id")
    place = F.row_number().over(user.orderBy(time.desc(), uniform(0, "photo_id"), "photo_id"))
    candidates = photos
    limit = F.lit(MAX_PHOTOS_PER_USER)
    if one_page:
        pages = user.orderBy(page.isNull(), time.desc(), page.try_cast("decimal(38, 0)"), page)
        candidates = photos.withColumns(
            {"page": F.first(page).over(pages), "dated": F.count(time).over(user) > 0}
        ).where(page.eqNullSafe(F.col("page")))
        limit = F.when(page.isNull() & F.col("dated"), PAGE_SIZE).otherwise(limit)
    return candidates.withColumn("kept", place <= limit).where("kept").select(*photos.columns)


def word_sample(photos: DataFrame, photo_count: int, seed: int) -> pa.Table:
    """Return the words of some photos, from which the model learns what goes together."""
    rows = photos.select("photo_id", "user_id", *_text_columns(photos))
    if photo_count > WORD_SAMPLE:
        rows = sample_of(rows, WORD_SAMPLE, seed, "photo_id", "user_id")
    return rows.toArrow().sort_by([("photo_id", "ascending"), ("user_id", "ascending")])


def pool_sample(photos: DataFrame, seed: int) -> DataFrame:
    """Return tagged photos to lend their tags. One that several users share counts once."""
    tagged = _by_picture(photos).where((F.size("tags") > 0) & F.col("visual").isNotNull())
    width = tagged.select(F.size("visual")).first()
    some = sample_of(tagged, POOL_VALUES // (width[0] if width else 1), seed, "photo_id")
    # Titles and comments show which photos are too sensitive to lend their tags.
    columns = [*_text_columns(photos), "visual"]
    return some.groupBy("photo_id").agg(*(F.min_by(n, "user_id").alias(n) for n in columns))


def _with_borrowed_tags(
    photos: DataFrame, borrow: Callable[[pa.Table], pa.Array], in_driver: bool
) -> DataFrame:
    def with_tags(batch: pa.Table) -> pa.Table:
        return batch.append_column("borrowed_tags", borrow(batch))

    pictures, kept = _by_picture(photos), ["photo_id", "user_id", *_text_columns(photos)]
    schema = arrow_schema(pictures, *kept).append(pa.field("borrowed_tags", pa.list_(pa.string())))
    return _mapped(pictures.select(*kept, "visual"), with_tags, schema, in_driver)


def _lists_of(users: pa.Table, model: ProductModel) -> pa.Table:
    """Return the lists for rows of `user_id`, `photos` and, optionally, `exclude`."""
    flat = pc.list_flatten(users["photos"])
    photos = pa.table(flat.flatten(), [field.name for field in flat.type])
    owners = users["user_id"].take(pc.list_parent_indices(users["photos"]))
    excluded = {}
    if "exclude" in users.column_names:
        rows = users.select(["user_id", "exclude"]).drop_null().to_pylist()
        excluded = {row["user_id"]: row["exclude"] for row in rows}
    return model.recommend(photos.append_column("user_id", owners), excluded)


def _mapped(
    rows: DataFrame, function: TableFunction, schema: pa.Schema, in_driver: bool
) -> DataFrame:
    """Return the function's result for all rows at once in the driver, or else batch by batch."""
    if not in_driver:
        return map_batches(rows, function, schema)
    result = function(rows.toArrow()).select(schema.names).cast(schema)
    if not len(result):  # Spark fails on a table with no chunks
        result = schema.empty_table()
    return rows.sparkSession.createDataFrame(result, from_arrow_schema(schema))


def _by_picture(photos: DataFrame) -> DataFrame:
    """Return the photos with ids that tell pictures apart, even if each user counts from 1."""
    return photos.withColumn("photo_id", F.xxhash64("photo_id", "visual"))


def _text_columns(photos: DataFrame) -> list[str]:
    return [name for name in TEXT_WEIGHTS if name in photos.columns]


def _or_null(rows: DataFrame, name: str) -> Column:
    return F.col(name) if name in rows.columns else F.lit(None).cast("string")
