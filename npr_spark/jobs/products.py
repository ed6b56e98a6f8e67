"""Photos and products to a registered topic model and `product_recommendations`."""

import logging
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from npr_spark.filters.resolving import resolve_rules
from npr_spark.filters.rules import PRODUCTS, Rules
from npr_spark.image_cache.features import with_image_features
from npr_spark.products.catalog import DESCRIPTION_LENGTH
from npr_spark.products.enrichment import TagPool
from npr_spark.products.model import ProductModel
from npr_spark.publishing.lists import publish_lists, require_some_allowed
from npr_spark.publishing.served_models import log_model
from npr_spark.scoring import product_lists
from npr_spark.serving import products as serving
from npr_spark.storage.delta import Table, shared_lineage
from npr_spark.storage.metadata import TableMetadata
from npr_spark.storage.mlflow_runs import MODEL_DATA
from npr_spark.storage.model_files import loaded
from npr_spark.storage.registry import Version
from npr_spark.tables import PRODUCT_LISTS, WITHHELD_PRODUCTS
from npr_spark.transforms.arrow_udfs import arrow_schema
from npr_spark.transforms.list_filters import as_ids
from npr_spark.workspace import Workspace

WORD_SAMPLE = 200_000
WHY_EMPTY = (
    "no user's photos have words that match the catalog well enough, of their own or from tagged "
    "photos that look alike"
)

log = logging.getLogger(__name__)


def products(workspace: Workspace) -> None:
    """Fit a product model to what the filters allow, register it and write its lists."""
    config, warehouse, registry = workspace.config, workspace.warehouse, workspace.registry
    registry.require_own(registry.product_model)
    # The fit decides anew which products are withheld, so the last one's table is not applied.
    rules = resolve_rules(warehouse, config, workspace.frames, PRODUCTS).require_whole()
    tables = _allowed_tables(workspace, rules)
    require_some_allowed(rules)
    exclusions = _exclusions(rules, tables)
    spare = 0 if exclusions is None else exclusions.agg(F.max(F.size("exclude"))).collect()[0][0]

    with registry.run("products") as run:
        versions = {f"version.{name}": warehouse.read(name).version for name in tables}
        model = _fit(workspace, tables, spare or 0)
        rules = rules.withholding(_write_withheld(workspace, model, tables["products"]))
        run.log_params(config.products.model_dump() | model.settings.model_dump() | versions)
        with run.folder(MODEL_DATA) as folder:
            model.save(folder / serving.FOLDER)
        log_model(run, rules)
        version = registry.register(registry.product_model, run)
        served = write_lists(workspace, version, rules)
        registry.set_champion(registry.product_model, version)
        unmatched = tables["photos"].select("user_id").distinct().count() - served
        run.log_metrics({"users_with_lists": served, "users_without_evidence": unmatched})
    log.info("%s users have lists, and %s had no usable evidence", f"{served:,}", f"{unmatched:,}")


def write_lists(workspace: Workspace, version: Version, rules: Rules) -> int:
    """Write a stored model's lists for today's photos. Returns how many users have one."""
    tables, files = _allowed_tables(workspace, rules), version.run.files()
    allowed = rules.listing.items["item_id"].combine_chunks()

    def model() -> ProductModel:
        return loaded(files, serving.FOLDER, ProductModel.load).restricted_to(allowed)

    photos, stored = tables["photos"], model()
    (user_id_type,) = arrow_schema(photos, "user_id").types
    lists = product_lists.product_lists(
        _speaking_photos(workspace, photos, stored),
        model,
        stored.schema(user_id_type),
        _exclusions(rules, tables),
    )
    # The gate watches the catalog and the site's filters, so it counts withheld products too.
    withheld = workspace.warehouse.find(WITHHELD_PRODUCTS)
    eligible = len(allowed) + (withheld.rows.count() if withheld else 0)
    return publish_lists(
        workspace, PRODUCT_LISTS, lists, version.number, rules, eligible, WHY_EMPTY
    )


def _allowed_tables(workspace: Workspace, rules: Rules) -> dict[str, DataFrame]:
    """Return the job's input tables, less deleted users and products that may not be listed."""
    warehouse = workspace.warehouse
    shared_lineage(photos := warehouse.read("photos"), catalog := warehouse.read("products"))
    tables = {
        "photos": rules.of_present_users(photos.rows),
        "products": rules.allowed(catalog.rows),
    }
    for name in ("taxonomy", "brands"):
        if table := warehouse.ingested_with(photos, name):
            tables[name] = table.rows
    return tables


def _write_withheld(workspace: Workspace, model: ProductModel, catalog: DataFrame) -> Table:
    """Write the products that are not fit for ads, with their reasons, and return that table."""
    described = [name for name in ("product_id", "title", "category") if name in catalog.columns]
    # Spark Connect takes no schema from an empty table.
    reasons = workspace.spark.createDataFrame(
        model.withheld, from_arrow_schema(model.withheld.schema)
    )
    rows = catalog.select(*described).join(reasons, "product_id")
    metadata = TableMetadata(
        allowed_categories=workspace.config.filters.products.allowed_categories
    )
    workspace.warehouse.write(WITHHELD_PRODUCTS, rows, metadata)
    if count := len(model.withheld):
        log.info("%s products are not fit for ads: see %s", f"{count:,}", WITHHELD_PRODUCTS)
    return workspace.warehouse.read(WITHHELD_PRODUCTS)


def _speaking_photos(workspace: Workspace, photos: DataFrame, model: ProductModel) -> DataFrame:
    """Each user's chosen photos, with the tags that they borrow."""
    settings, seed = workspace.config.products, workspace.config.seed
    choose = partial(product_lists.chosen_photos, one_page=settings.photos == "page")
    visible = "tags" in photos.columns and {"visual", "image"}.intersection(photos.columns)
    if not (settings.enrichment and visible):
        return choose(photos)
    photos = with_image_features(workspace, photos)
    sample = product_lists.pool_sample(photos, seed).toArrow()
    pool = TagPool.fit(sample, settings.enrichment, seed, model.parts.screen)
    return product_lists.with_borrowed_tags(choose(photos), pool)


def _exclusions(rules: Rules, tables: dict[str, DataFrame]) -> DataFrame | None:
    """`user_id` and `exclude`, a list of product ids."""
    if (barred := rules.barred_pairs()) is None:
        return None
    columns = {"user_id": tables["photos"], "product_id": tables["products"]}
    pairs = barred.withColumnRenamed("item_id", "product_id")
    typed = pairs.select(
        *(as_ids(name, rows.schema[name].dataType) for name, rows in columns.items())
    )
    return typed.groupBy("user_id").agg(F.collect_set("product_id").alias("exclude"))


def _fit(workspace: Workspace, tables: dict[str, DataFrame], spare: int) -> ProductModel:
    config = workspace.config
    catalog = tables["products"]
    if "description" in catalog.columns:
        catalog = catalog.withColumn(
            "description", F.substring("description", 1, DESCRIPTION_LENGTH)
        )
    words = product_lists.word_sample(tables["photos"], WORD_SAMPLE, config.seed).toArrow()
    trees = {name: tables[name].toArrow() for name in ("taxonomy", "brands") if name in tables}
    return ProductModel(config.products.settings(config.recommend.k, config.seed)).fit(
        catalog.toArrow(),
        words.sort_by([("photo_id", "ascending"), ("user_id", "ascending")]),
        taxonomy=trees.get("taxonomy"),
        brands=trees.get("brands"),
        allowed_categories=config.filters.products.allowed_categories,
        max_exclusions=spare,
    )
