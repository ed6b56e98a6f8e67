"""Applying the config's filters to a catalog's table and to its source, to give `Rules`."""

import logging
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config import Config
from npr_spark.config.checks import check_sources
from npr_spark.config.sources import Source
from npr_spark.errors import ConfigError, DataError, NprSparkError
from npr_spark.filters import definitions
from npr_spark.filters.definitions import NOT_IN_SOURCE, item_columns
from npr_spark.filters.inputs import FilterInputs
from npr_spark.filters.listing import EXCLUSIONS
from npr_spark.filters.rules import IMAGES, Catalog, Rules, with_reasons
from npr_spark.ingest import schemas
from npr_spark.ingest.catalogs import product_id_of
from npr_spark.ingest.column_types import TEXT
from npr_spark.ingest.parsing import ERROR
from npr_spark.ingest.reader import Frames, explain_errors, parse_source
from npr_spark.storage.delta import Table
from npr_spark.storage.source_keys import source_key
from npr_spark.storage.warehouse import Warehouse
from npr_spark.transforms.list_filters import without

log = logging.getLogger(__name__)


def resolve_rules(warehouse: Warehouse, config: Config, frames: Frames, catalog: Catalog) -> Rules:
    """Return a catalog's rules. Their sources are read now, so a change needs no ingest.

    Spark is used only to read the filters' sources, and the catalog's if that has changed.
    """
    inputs = FilterInputs(warehouse.session, config, frames, catalog)
    table = warehouse.find(catalog.table)
    deleted_ids = inputs.ids("deleted_users", "user_id")
    denied = inputs.read(f"{catalog.section}.denied", schemas.ids(catalog.id_column))
    exclusions = _exclusions(inputs, table.columns if table else [])
    verdicts = _verdicts(inputs, table) if table else None
    return Rules(
        catalog=catalog,
        table=table,
        verdicts=verdicts,
        denied=denied,
        deleted_users=inputs.deleted_users(),
        deleted_ids=deleted_ids,
        exclusions=exclusions,
        per_owner=getattr(inputs.settings, "per_owner", None) or 0,
        own_uploads=getattr(inputs.settings, "own_uploads", True),
        faults=tuple(inputs.faults),
    )


def _exclusions(inputs: FilterInputs, columns: list[str]) -> DataFrame | None:
    """Return the rows of all the user rules, less those that name a deleted user."""
    found = [rows for rule in definitions.USER_RULES if (rows := rule(inputs, columns)) is not None]
    if not found:
        return None
    rows = reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), found)
    inputs.blocks_owners = "owner_id" in rows.columns
    for column in set(EXCLUSIONS.names).difference(rows.columns):
        rows = rows.withColumn(column, F.lit(None).cast("string"))
    for column in ("user_id", "owner_id"):
        rows = without(rows, inputs.deleted_users(), {column: "user_id"})
    return rows.select(*EXCLUSIONS.names)


def _verdicts(inputs: FilterInputs, table: Table) -> pa.Table:
    """Return the `verdicts` of `Rules`. Both the table's row and the source's have to pass."""
    columns = [name for name in item_columns(inputs) if name in table.columns]
    items = table.to_arrow([inputs.catalog.id_column, *columns])
    items = items.rename_columns(["item_id", *columns])
    definitions.check_catalog(items, inputs)
    verdicts = _apply_item_rules(items, inputs).sort_by("item_id")
    if (today := _read_changed_source(inputs, table)) is None:
        return verdicts
    today = _apply_item_rules(today, inputs)
    # Of an id's rows, all that `where` keeps have to pass, and there has to be one.
    is_kept = pc.not_equal(today["reason"].fill_null(""), NOT_IN_SOURCE)
    kept, others = today.filter(is_kept), today.filter(pc.invert(is_kept))
    dropped = others.filter(pc.invert(pc.is_in(others["item_id"], kept["item_id"])))
    gone = _gone_from_source(inputs, table, verdicts, today)
    return reduce(with_reasons, [kept, dropped, gone], verdicts)


def _apply_item_rules(items: pa.Table, inputs: FilterInputs) -> pa.Table:
    """Return `item_id` and any `owner_id` as text, and the first `reason` not to list each."""
    ids = [name for name in ("item_id", "owner_id") if name in items.column_names]
    for name in ids:
        items = items.drop_columns(name).append_column(name, items[name].cast(pa.string()))
    reasons = pa.nulls(len(items), pa.string())
    for rule in definitions.ITEM_RULES:
        for reason, mask in rule(items, inputs):
            reasons = pc.coalesce(reasons, pc.if_else(mask, reason, None))
    return items.select(ids).append_column("reason", reasons)


def _read_changed_source(inputs: FilterInputs, table: Table) -> pa.Table | None:
    """Return the catalog's source as it is now, if that may tell more than the table does."""
    name, eligible = inputs.catalog.table, inputs.settings.eligible
    if (source := getattr(inputs.config.sources, name)) is None:
        if eligible:
            fault = f"`eligible` is a condition on sources.{name}, which is not set"
            inputs.faults.append(ConfigError(fault))
        return None
    try:
        check_sources(inputs.config, "sources", {name: source})
        if not eligible and table.metadata.sources.get(name) == source_key(source):
            return None
        with explain_errors(source):
            rows = _source_rows(inputs, source).toArrow()
        if not len(rows):
            raise DataError(f"{source} has no usable rows")
    except (NprSparkError, OSError) as error:
        if eligible:
            inputs.add_fault(error, source)
        else:
            log.warning("the last ingest's %s stand in for their source: %s", name, error)
        return None
    return rows


def _source_rows(inputs: FilterInputs, source: Source) -> DataFrame:
    """Return the item rules' columns. `where` is read as a value, so that a short file shows."""
    whole, wanted = schemas.SOURCES[inputs.catalog.table], item_columns(inputs)
    columns = dict(whole.columns)  # a product's id may be made from them all
    if inputs.catalog == IMAGES:
        columns = {name: kind for name, kind in columns.items() if name in ("item_id", *wanted)}
    condition = f"coalesce(CAST(({inputs.settings.eligible or 'true'}\n) AS boolean), false)"
    eligible = f"CASE WHEN ({source.where or 'true'}\n) THEN CAST({condition} AS string) END"
    schema = schemas.Schema(columns | {"eligible": TEXT}, whole.required)
    rows = parse_source(
        inputs.session(), source.narrowed(columns, eligible=eligible), schema, inputs.frames
    )
    given = [name for name in rows.columns if name in columns]
    item_id = F.col("item_id") if inputs.catalog == IMAGES else product_id_of(given)
    rows = rows.where(F.isnull(ERROR)).withColumns(
        {"in_source": F.isnotnull("eligible"), "eligible": F.col("eligible") == "true"}
    )
    return rows.select(item_id.alias("item_id"), *(x for x in wanted if x in rows.columns))


def _gone_from_source(
    inputs: FilterInputs, table: Table, verdicts: pa.Table, today: pa.Table
) -> pa.Table:
    """Return `item_id` and `reason` for the listed items that the source no longer has.

    If they are so many that the source may be cut short, record a fault and return none.
    """
    name = inputs.catalog.table
    source = getattr(inputs.config.sources, name)
    listed = verdicts["item_id"].filter(verdicts["reason"].is_null())
    gone = listed.filter(pc.invert(pc.is_in(listed, today["item_id"])))
    expected = len(listed)
    if getattr(source, "missing_items", None) == "list":  # it describes only some of the items
        expected = min(expected, int(table.metadata.described or expected))
        if not inputs.settings.eligible:
            gone = gone[:0]
    if (lacking := len(gone) - (len(listed) - expected)) > inputs.config.gates.max_drop * expected:
        inputs.faults.append(
            DataError(
                f"{source} lacks {lacking:,} of the {expected:,} {name} that were listed, and "
                "may be cut short. If it is right, run once with gates.max_drop=1."
            )
        )
        gone = gone[:0]
    return pa.table({"item_id": gone, "reason": pa.repeat(NOT_IN_SOURCE, len(gone))})
