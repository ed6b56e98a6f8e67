"""Whether users have tastes for places, topics and looks (§5.1), from a sample of the likes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import (
    Array,
    indicator,
    listed_among,
    row_of_entries,
    to_indicator,
    to_matrix,
    top_entries,
    unit_rows,
)
from npr_spark.features.contexts import Regions
from npr_spark.reporting import charts
from npr_spark.reporting.charts import Chart
from npr_spark.storage.delta import Table
from npr_spark.storage.model_files import ModelFiles
from npr_spark.workspace import Workspace

USERS, LEAST_LIKES, MOST_LIKES = 300, 5, 40
RANKS, PAIRS, MAPPED_ITEMS = 10, 2000, 4000


@dataclass(frozen=True)
class TasteSample:
    """Some users' likes, and some pairs of items. Both number an item by its place in `items`."""

    items: Array
    likes: sparse.csr_array
    pairs: dict[str, Array]
    """The three sets of Figure 4, each with two rows of items."""

    @classmethod
    def of(cls, likes: sparse.csr_array) -> Self | None:
        """Return a sample of users × items, or None if nobody has enough likes to show a taste."""
        rng, counts = np.random.default_rng(0), np.diff(likes.indptr)
        if not len(active := np.flatnonzero(counts >= LEAST_LIKES)[:USERS]):
            return None
        own = [rng.permutation(likes[[user]].indices)[:MOST_LIKES] for user in active]
        by_one_user = [rng.choice(own[n], 2, replace=False) for n in rng.choice(len(own), PAIRS)]
        pairs = {
            "random": rng.integers(likes.shape[1], size=(2, PAIRS)),
            "liked by one user": np.transpose(by_one_user),
            "liked by the same people": _neighbour_pairs(likes[counts <= 10 * MOST_LIKES], rng),
        }
        items = np.unique(np.concatenate([*own, *map(np.ravel, pairs.values())]))
        user = np.arange(len(own)).repeat(list(map(len, own)))
        return cls(
            items,
            indicator(user, items.searchsorted(np.concatenate(own)), (len(own), len(items))),
            {name: items.searchsorted(both[:, both[0] != both[1]]) for name, both in pairs.items()},
        )

    def top_shares(self, labels: sparse.csr_array) -> tuple[list[Array], list[Array]]:
        """Return, for each n, the share of each user's likes that has their n-th commonest label.

        The second list is the same for likes dealt out at random. `labels` is items × labels.
        """
        dealt = np.random.default_rng(0).permutation(self.likes.indices)
        by_chance = indicator(row_of_entries(self.likes), dealt, self.likes.shape)
        return _top_shares(self.likes, labels), _top_shares(by_chance, labels)

    def similarities(self, vectors: Array) -> dict[str, Array]:
        """Return the cosines of each set's pairs whose items both have a vector."""
        unit, present = unit_rows(vectors), vectors.any(axis=1)
        usable = {name: both[:, present[both].all(axis=0)] for name, both in self.pairs.items()}
        return {name: (unit[a] * unit[b]).sum(axis=1) for name, (a, b) in usable.items() if len(a)}


def taste_charts(workspace: Workspace, model: ModelFiles) -> dict[str, list[Chart]]:
    """Return, by heading, the maps and the paper's Figures 2 to 4, from one shard's likes."""
    items, features = map(workspace.warehouse.find, ("items", "item_features"))
    # Features of another ingest's items have other indices.
    if not (items and features and items.lineage.items() <= features.lineage.items()):
        return {}
    item_ids = model.item_ids()
    if not (sample := TasteSample.of(to_indicator(model.shard(0)["likes"], len(item_ids)))):
        return {}
    rows = _item_rows(items, features, item_ids.take(sample.items))
    widths, maps, labels = features.metadata.widths, [], {}
    if "geo" in rows.column_names:
        influence, placed = to_matrix(rows["geo"], widths["geo"])
        region = influence.argmax(axis=1)  # a region has its greatest influence on itself
        shape = len(rows), widths["geo"]
        labels["Place", "region"] = indicator(np.flatnonzero(placed), region[placed], shape)
        maps = _maps(workspace, rows.filter(placed), region[placed])
    if "tags" in rows.column_names:
        labels["Topic", "tag"] = listed_among(rows["tags"], pc.list_flatten(rows["tags"]).unique())
    tastes = []
    for (title, label), matrix in labels.items():
        own, by_chance = sample.top_shares(matrix)
        if own and by_chance:
            tastes.append(charts.top_shares(title, label, own, by_chance))
    if "visual" in rows.column_names:
        cosines = sample.similarities(to_matrix(rows["visual"], widths["visual"])[0])
        if cosines:
            tastes.append(charts.similarities("Looks", cosines))
    return {"Places": maps, "Evidence of taste": tastes}


def _item_rows(items: Table, features: Table, ids: pa.Array) -> pa.Table:
    """Return the position, tags and contexts of each id, with nulls for one that has gone."""

    def fetched(table: Table, key: str, keys: pa.Array, *columns: str) -> pa.Table:
        present = [name for name in columns if name in table.columns]
        rows = table.to_arrow([key, *present], where={key: keys.drop_null().to_pylist()})
        return rows.take(pc.index_in(keys.cast(pa.string()), rows[key].cast(pa.string())))

    given = fetched(items, "item_id", ids, "item", "latitude", "longitude", "tags")
    made = fetched(features, "item", given["item"], "geo", "visual")
    return pa.table({name: rows[name] for rows in (given, made) for name in rows.column_names})


def _maps(workspace: Workspace, rows: pa.Table, region: Array) -> list[Chart]:
    """Return the maps of these items, each of which has a region."""
    stored = workspace.warehouse.read("context_transforms").to_arrow(where={"context": ["geo"]})
    regions = Regions.from_bytes(stored["transform"][0].as_py())
    points = np.empty((0, 3))
    if "latitude" in rows.column_names:  # a position from an image file is not kept
        points = np.column_stack([rows["latitude"], rows["longitude"], region])
        points = np.random.default_rng(0).permutation(points[~np.isnan(points).any(axis=1)])
    bandwidth_km = float(regions.bandwidth_km[0])
    return list(charts.maps(points[:MAPPED_ITEMS].T, regions.positions(), bandwidth_km))


def _neighbour_pairs(likes: sparse.csr_array, rng: np.random.Generator) -> Array:
    """Return some items that have two fans or more, above the item with the most similar fans."""
    fans = likes.sum(axis=0)
    chosen = rng.permutation(np.flatnonzero(fans > 1))[:PAIRS]
    shared = (likes[:, chosen].T @ likes).tocoo()
    other = shared.col != chosen[shared.row]
    row, item = shared.row[other], shared.col[other]
    nearest, _ = top_entries(row, item, shared.data[other] / np.sqrt(fans[item]), 1)  # by cosine
    return np.stack([chosen[row[nearest]], item[nearest]])


def _top_shares(likes: sparse.csr_array, labels: sparse.csr_array) -> list[Array]:
    counts, labelled = likes @ labels, likes @ (np.diff(labels.indptr) > 0)
    user = row_of_entries(counts)
    shares = counts.data[np.lexsort((-counts.data, user))] / labelled[user]
    rank = np.arange(counts.nnz) - counts.indptr[user]
    return [shares[rank == n] for n in range(RANKS) if n in rank]
