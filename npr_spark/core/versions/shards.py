"""Users are bucketed by a hash of the id that Python and Spark compute alike."""

import zlib
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from npr_spark.core.arrays import Column, from_indicator, from_matrix, to_indicator, to_matrix
from npr_spark.core.ranking.scorer import Users


def bucket_of(user_id: str | int, buckets: int) -> int:
    return zlib.crc32(str(user_id).encode()) % buckets


def shard_file(bucket: int) -> str:
    return f"users/{bucket}.parquet"


def to_rows(ids: Column, users: Users, held_out: Mapping[str, sparse.csr_array]) -> pa.Table:
    """A shard. A held-out checkpoint's shards also list the likes that it did not see."""
    columns = {"user_id": ids, "vector": from_matrix(users.vectors)}
    likes = {"likes": users.likes, **held_out}
    return pa.table(columns | {name: from_indicator(matrix) for name, matrix in likes.items()})


def from_rows(rows: pa.Table, items: int) -> Users:
    width = pc.max(pc.list_value_length(rows["vector"])).as_py() or 0
    return Users(to_matrix(rows["vector"], width)[0], to_indicator(rows["likes"], items))
