"""What the report shows of the data itself: its regions, and Figures 2 to 4 of the paper."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from npr_spark.core.arrays import indicator, listed_among, to_matrix
from npr_spark.evaluation.checkpoints import Checkpoint
from npr_spark.features.contexts import Regions
from npr_spark.reporting.evidence import Evidence, RegionMap, TasteSample
from npr_spark.storage.delta import Table
from npr_spark.workspace import Workspace

MAPPED_ITEMS = 4000


def taste_evidence(workspace: Workspace, checkpoint: Checkpoint) -> Evidence:
    """From one shard's likes. Only the items that those need are fetched."""
    items = workspace.warehouse.find("items")
    if not items or not (features := _features_of(workspace, items)):
        return Evidence()
    if not (sample := TasteSample.of(checkpoint.likes("likes", "validation", "test"))):
        return Evidence()
    rows = _fetched(workspace, items, features, checkpoint.items.item_ids.take(sample.items))
    regions = region_map = tags = looks = None
    if "region" in rows.column_names:
        region = np.asarray(rows["region"].fill_null(-1))
        placed, width = np.flatnonzero(region >= 0), features.metadata.widths["geo"]
        regions = sample.top_shares(indicator(placed, region[placed], (len(rows), width)))
        region_map = _region_map(workspace, rows)
    if "tags" in rows.column_names:
        tags = sample.top_shares(listed_among(rows["tags"], pc.list_flatten(rows["tags"]).unique()))
    if "visual" in rows.column_names:
        looks = sample.similarities(
            to_matrix(rows["visual"], features.metadata.widths["visual"])[0]
        )
    return Evidence(region_map, regions, tags, looks)


def _features_of(workspace: Workspace, items: Table) -> Table | None:
    """None if they were made from another ingest's items, whose indices differ."""
    features = workspace.warehouse.find("item_features")
    fits = features and items.lineage.items() <= features.lineage.items()
    return features if fits else None


def _fetched(workspace: Workspace, items: Table, features: Table, ids: pa.Array) -> pa.Table:
    """A row for each of the ids, in their order."""
    wanted = pa.table({"key": ids.cast(pa.string())})
    given = [name for name in ("latitude", "longitude", "tags") if name in items.columns]
    keyed = items.rows.select(F.col("item_id").cast("string").alias("key"), "item", *given)
    some = keyed.join(F.broadcast(workspace.spark.createDataFrame(wanted)), "key")
    vectors = {
        "visual": F.col("visual"),
        # A region has its greatest influence on itself.
        "geo": (F.array_position("geo", F.array_max("geo")) - 1).alias("region"),
    }
    made = [column for name, column in vectors.items() if name in features.columns]
    rows = features.rows.join(F.broadcast(some), "item").select("key", *given, *made).toArrow()
    return rows.take(pc.index_in(wanted["key"], rows["key"]))


def _region_map(workspace: Workspace, rows: pa.Table) -> RegionMap:
    stored = workspace.warehouse.read("context_transforms").rows.where("context = 'geo'")
    regions = Regions.from_bytes(bytes(stored.collect()[0]["transform"]))
    points = np.empty((3, 0))
    if "latitude" in rows.column_names:
        placed = rows.select(["latitude", "longitude", "region"]).drop_null()
        points = np.random.default_rng(0).permutation(np.column_stack(placed.columns)).T
    return RegionMap(regions.positions(), float(regions.bandwidth_km[0]), points[:, :MAPPED_ITEMS])
