"""The filters themselves. A new one is a function here, listed in ITEM_RULES or USER_RULES.

An item rule yields reasons, each with a mask of the items that it leaves out. It is applied to the
catalog's table, and to its source if that has changed. What cannot be told is a reason too.

A user rule gets the catalog's column names. It returns rows of `user_id` with an `item_id` or an
`owner_id` not to list for that user. Every id is text.
"""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from npr_spark.category_paths import join_path, split_path
from npr_spark.config.nightly import ImageFilters
from npr_spark.core.arrays import Array
from npr_spark.errors import DataError
from npr_spark.filters.inputs import FilterInputs
from npr_spark.filters.rules import IMAGES
from npr_spark.ingest import schemas

NOT_IN_SOURCE = "not in the source"

Reasons = Iterator[tuple[str, pa.ChunkedArray | Array]]

log = logging.getLogger(__name__)


def item_columns(inputs: FilterInputs) -> list[str]:
    """Return the columns that the item rules get beside `item_id`, where a catalog has them."""
    columns = ["in_source", "eligible", "owner_id"]
    if inputs.settings.denied_categories:
        columns += ["category", "categories"]
    return columns


def check_catalog(items: pa.Table, inputs: FilterInputs) -> None:
    """Record a fault for each filter that the ingested catalog lacks a column for."""
    setting, denied = f"filters.{inputs.catalog.section}", inputs.settings.denied_categories
    if getattr(inputs.settings, "per_owner", None) and "owner_id" not in items.column_names:
        inputs.faults.append(DataError(f"{setting}.per_owner needs items with an owner_id"))
    if denied and "category" not in items.column_names:
        fault = DataError(f"{setting}.denied_categories needs a catalog with a category column")
        inputs.faults.append(fault)
    elif denied:
        paths = _category_paths(items)[1].dictionary.to_pylist()
        for category in denied:
            if not _lie_in(paths, [category]).any():
                log.warning("%s.denied_categories: nothing is in %s", setting, category)


def _by_source(items: pa.Table, inputs: FilterInputs) -> Reasons:
    if "in_source" in items.column_names:
        yield NOT_IN_SOURCE, pc.invert(items["in_source"])
    if "eligible" in items.column_names:
        yield "not eligible", pc.invert(items["eligible"])


def _by_category(items: pa.Table, inputs: FilterInputs) -> Reasons:
    if "category" not in items.column_names:
        return
    rows, paths = _category_paths(items)
    is_denied = _lie_in(paths.dictionary.to_pylist(), inputs.settings.denied_categories)
    yield "of unknown category", np.bincount(rows, minlength=len(items)) == 0
    denied_rows = rows[is_denied[paths.indices.to_numpy()]]
    yield "denied category", np.bincount(denied_rows, minlength=len(items)) > 0


def _by_owner(items: pa.Table, inputs: FilterInputs) -> Reasons:
    settings = inputs.settings
    if "owner_id" not in items.column_names or not isinstance(settings, ImageFilters):
        return
    per_user = settings.per_owner or not settings.own_uploads or inputs.blocks_owners
    if per_user or inputs.config.filters.deleted_users:
        yield "of unknown owner", pc.is_null(items["owner_id"])
    yield "of a deleted user", pc.is_in(items["owner_id"], inputs.ids("deleted_users", "user_id"))


def _by_deny_list(items: pa.Table, inputs: FilterInputs) -> Reasons:
    denied = inputs.ids(f"{inputs.catalog.section}.denied", inputs.catalog.id_column)
    yield "denied", pc.is_in(items["item_id"], denied)


def _exclusions(inputs: FilterInputs, columns: Sequence[str]) -> DataFrame | None:
    catalog = inputs.catalog
    schema = schemas.EXCLUSIONS if catalog == IMAGES else schemas.ids("user_id", "product_id")
    if (rows := inputs.read(f"{catalog.section}.exclusions", schema)) is None:
        return None
    if rows.columns == ["user_id"] or ("owner_id" in rows.columns and "owner_id" not in columns):
        fault = "needs an item_id, or an owner_id that the items have too"
        inputs.faults.append(DataError(f"{inputs.settings.exclusions} {fault}"))
    return rows.withColumnRenamed("product_id", "item_id")


# An item gets the first reason that applies.
ITEM_RULES: list[Callable[[pa.Table, FilterInputs], Reasons]] = [
    _by_source,
    _by_category,
    _by_owner,
    _by_deny_list,
]
USER_RULES: list[Callable[[FilterInputs, Sequence[str]], DataFrame | None]] = [_exclusions]


def _category_paths(items: pa.Table) -> tuple[Array, pa.DictionaryArray]:
    """Return each category path of the items, after the row that has it."""
    rows, paths = np.arange(len(items)), items["category"].combine_chunks()
    if "categories" in items.column_names:
        lists = items["categories"].combine_chunks()
        rows = np.concatenate([rows, pc.list_parent_indices(lists)])
        paths = pa.concat_arrays([paths, lists.flatten().cast(paths.type)])
    return rows[np.asarray(paths.is_valid())], paths.drop_null().dictionary_encode()


def _lie_in(paths: Sequence[str], categories: Sequence[str]) -> Array:
    """Return, for each path, whether it is one of the categories or lies below one."""

    def as_prefix(path: str) -> str:
        return f"{join_path(split_path(path)).lower()} > "

    prefixes = tuple(map(as_prefix, categories))
    return np.array([as_prefix(path).startswith(prefixes) for path in paths], dtype=bool)
