"""Copying a file without some users' rows, a part at a time and with no Spark."""

import io
import json
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ID_COLUMNS = ("user_id", "owner_id")


def parquet_without(source: pa.NativeFile, user_ids: pa.Array) -> bytes | None:
    """Return the file less the rows of these users, or None if it has none. Ids are text."""
    file = pq.ParquetFile(source)
    columns = [name for name in ID_COLUMNS if name in file.schema_arrow.names]

    def is_theirs(rows: pa.Table) -> pa.Array:
        found = pa.repeat(False, len(rows))
        for name in columns:
            found = pc.or_(found, pc.is_in(rows[name].cast(pa.string()), user_ids))
        return found

    if not (columns and pc.any(is_theirs(file.read(columns))).as_py()):
        return None
    # Spark writes times as INT96, and cannot read the nanoseconds that Arrow makes of those.
    copy, options = io.BytesIO(), {"use_deprecated_int96_timestamps": True}
    with pq.ParquetWriter(copy, file.schema_arrow, **options) as writer:
        for rows in map(file.read_row_group, range(file.num_row_groups)):
            writer.write_table(rows.filter(pc.invert(is_theirs(rows))), len(rows) + 1)
    return copy.getvalue()


def json_lines_without(source: pa.NativeFile, user_ids: Collection[str]) -> bytes | None:
    """Return the file less the lines of these users, or None if it has none."""
    lines = source.read().splitlines(keepends=True)
    kept = [line for line in lines if str(json.loads(line)["user_id"]) not in user_ids]
    return b"".join(kept) if len(kept) < len(lines) else None
