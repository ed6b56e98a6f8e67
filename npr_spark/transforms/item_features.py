"""Fitting contexts on a bounded sample of the items, and applying them to all."""

from collections.abc import Mapping
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.features.contexts import Context, transform_items
from npr_spark.transforms.arrow_udfs import map_batches
from npr_spark.transforms.hashing import sample_of


def fitting_sample(items: DataFrame, context: type[Context], seed: int) -> DataFrame:
    """About `sample_size` of the items that have the context, or all if there are fewer."""
    columns = context.columns_among(items.columns)
    having = items.where(_any_given(columns))
    return sample_of(having, context.sample_size, seed, "item_id").select("item", *columns)


def item_features(items: DataFrame, fitted: Mapping[str, Context]) -> DataFrame:
    """`item`, and a vector for each context, null where the item lacks it."""
    needed = {name for context in fitted.values() for name in context.columns_among(items.columns)}
    schema = pa.schema({"item": pa.int32()} | dict.fromkeys(fitted, pa.list_(pa.float32())))
    return map_batches(
        items.select("item", *sorted(needed)), partial(transform_items, fitted), schema
    )


def _any_given(columns: list[str]) -> Column:
    return F.greatest(F.lit(False), *(F.col(name).isNotNull() for name in columns))
