"""Photos and products to a registered product model and `product_recommendations`."""

import logging

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.filters.resolving import resolve_rules
from npr_spark.filters.rules import PRODUCTS, Rules
from npr_spark.products.catalog import COLUMNS, DESCRIPTION_LENGTH
from npr_spark.products.model import ProductModel
from npr_spark.publishing.lists import publish_lists, require_some_allowed
from npr_spark.publishing.served_models import log_model
from npr_spark.scoring.product_lists import exclusions_by_user, product_lists, word_sample
from npr_spark.serving.products import FOLDER
from npr_spark.storage.delta import Table, shared_lineage
from npr_spark.storage.metadata import TableMetadata
from npr_spark.storage.mlflow_runs import MODEL_DATA
from npr_spark.storage.model_files import loaded
from npr_spark.storage.registry import Version
from npr_spark.tables import PRODUCT_LISTS, WITHHELD_PRODUCTS
from npr_spark.workspace import Workspace

#: A larger catalog's descriptions are cut short before they reach the driver.
SMALL_CATALOG = 20_000
WHY_EMPTY = (
    "no user's photos have words that match the catalog well enough, of their own or from tagged "
    "photos that look alike"
)

log = logging.getLogger(__name__)


def products(workspace: Workspace) -> None:
    """Fit a product model to what the filters allow, register it and write its lists."""
    config, registry = workspace.config, workspace.registry
    registry.require_own(registry.product_model)
    # The fit decides anew which products are withheld, so the last one's table is not applied.
    rules = resolve_rules(workspace.warehouse, config, workspace.frames, PRODUCTS).require_whole()
    tables = _input_tables(workspace)
    require_some_allowed(rules)
    catalog = _allowed_catalog(tables["products"], rules)
    photos = rules.of_present_users(tables["photos"].rows)

    with registry.run("products") as run:
        model = ProductModel(config.products.settings(config.recommend.k, config.seed)).fit(
            catalog,
            word_sample(photos, tables["photos"].count(), config.seed),
            taxonomy=tables["taxonomy"].to_arrow() if "taxonomy" in tables else None,
            brands=tables["brands"].to_arrow() if "brands" in tables else None,
            allowed_categories=config.filters.products.allowed_categories,
            max_exclusions=_max_exclusions(exclusions_by_user(rules, photos)),
        )
        rules = rules.withholding(_write_withheld(workspace, model.withheld, catalog))
        versions = {f"version.{name}": table.version for name, table in tables.items()}
        run.log_params(config.products.model_dump() | model.settings.model_dump() | versions)
        with run.folder(MODEL_DATA) as folder:
            model.save(folder / FOLDER)
        log_model(run, rules)
        version = registry.register(registry.product_model, run)
        served = write_lists(workspace, version, rules)
        registry.set_champion(registry.product_model, version)
        unmatched = photos.select("user_id").distinct().count() - served
        run.log_metrics({"users_with_lists": served, "users_without_evidence": unmatched})
    log.info("%s users have lists, and %s had no usable evidence", f"{served:,}", f"{unmatched:,}")


def write_lists(workspace: Workspace, version: Version, rules: Rules) -> int:
    """Write a stored model's lists for today's photos, and return how many users have one."""
    files, allowed = version.run.files(), rules.listing.items["item_id"].combine_chunks()

    def model() -> ProductModel:
        return loaded(files, FOLDER, ProductModel.load).restricted_to(allowed)

    lists = product_lists(workspace, _input_tables(workspace)["photos"], model, rules)
    # The gate watches the catalog and the site's filters, so it counts withheld products too.
    withheld = workspace.warehouse.find(WITHHELD_PRODUCTS)
    eligible = len(allowed) + (withheld.count() if withheld else 0)
    return publish_lists(
        workspace, PRODUCT_LISTS, lists, version.number, rules, eligible, WHY_EMPTY
    )


def _input_tables(workspace: Workspace) -> dict[str, Table]:
    """Return the job's tables by name, or raise if they are not from one run of ingest."""
    warehouse = workspace.warehouse
    tables = {name: warehouse.read(name) for name in ("photos", "products")}
    shared_lineage(*tables.values())
    for name in ("taxonomy", "brands"):
        if table := warehouse.ingested_with(tables["photos"], name):
            tables[name] = table
    return tables


def _allowed_catalog(table: Table, rules: Rules) -> pa.Table:
    columns = [name for name in COLUMNS if name in table.columns]
    if "description" in columns and table.count() > SMALL_CATALOG:
        short = F.substring("description", 1, DESCRIPTION_LENGTH)
        catalog = table.rows.select(*columns).withColumn("description", short).toArrow()
    else:
        catalog = table.to_arrow(columns)
    return catalog.filter(rules.listing.allows(catalog["product_id"]))


def _max_exclusions(exclusions: DataFrame | None) -> int:
    if exclusions is None:
        return 0
    return exclusions.agg(F.max(F.size("exclude"))).collect()[0][0] or 0


def _write_withheld(workspace: Workspace, withheld: pa.Table, catalog: pa.Table) -> Table:
    """Write the products that are not fit for ads, with their reasons, and return that table."""
    columns = [name for name in ("product_id", "title", "category") if name in catalog.column_names]
    rows = catalog.select(columns).take(pc.index_in(withheld["product_id"], catalog["product_id"]))
    allowed = workspace.config.filters.products.allowed_categories
    metadata = TableMetadata(allowed_categories=allowed)
    rows = rows.append_column("reason", withheld["reason"])
    workspace.warehouse.write(WITHHELD_PRODUCTS, rows, metadata)
    if len(rows):
        log.info("%s products are not fit for ads: see %s", f"{len(rows):,}", WITHHELD_PRODUCTS)
    return workspace.warehouse.read(WITHHELD_PRODUCTS)
