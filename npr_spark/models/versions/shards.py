"""A model's users, stored as one Parquet shard for each bucket of their ids."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from npr_spark.core.arrays import Array, Column, from_matrix, from_places, to_matrix, to_places
from npr_spark.ids import bucket_of
from npr_spark.models.versions.manifest import Manifest

if TYPE_CHECKING:
    from npr_spark.ranking.scorer import Users


def shard_file(bucket: int) -> str:
    """Return a shard's path within a model's folder."""
    return f"users/{bucket}.parquet"


def write(folder: Path, bucket: int, rows: pa.Table) -> None:
    """Write one bucket's shard into a model's folder."""
    path = folder / shard_file(bucket)
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(rows, path)


def rows_of(
    ids: Sequence[str | int | None], manifest: Manifest, shard: Callable[[int], pa.Table]
) -> pa.Table:
    """Return the users' shard rows in the order asked, with nulls for unknown users."""
    buckets = np.array([bucket_of(user, manifest.buckets) for user in ids])
    wanted = pa.array(ids, pa.type_for_alias(manifest.user_id_type))
    found = []
    for bucket in np.unique(buckets).tolist() or [0]:
        users, here = shard(bucket), wanted.take(np.flatnonzero(buckets == bucket))
        found.append(users.filter(pc.is_in(users["user_id"], here)))
    rows = pa.concat_tables(found)
    return rows.take(pc.index_in(wanted, rows["user_id"]))


def to_rows(ids: Column, users: "Users", held_out: Mapping[str, sparse.csr_array]) -> pa.Table:
    """Return a shard. A held-out checkpoint's also lists the likes that it did not see."""
    columns = {"user_id": ids, "vector": from_matrix(users.vectors)}
    likes = {"likes": users.likes, **held_out}
    return pa.table(columns | {name: from_places(matrix) for name, matrix in likes.items()})


def from_rows(rows: pa.Table, items: int) -> tuple[Array, sparse.csr_array]:
    """Return the users of shard rows, in a catalog of so many items."""
    width = pc.max(pc.list_value_length(rows["vector"])).as_py() or 0
    return to_matrix(rows["vector"], width)[0], to_places(rows["likes"], items)
