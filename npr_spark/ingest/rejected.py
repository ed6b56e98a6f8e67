"""The `rejected` table, and the ids that rejected rows hold."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.ingest.column_types import text_id
from npr_spark.ingest.parsing import ERROR, KEPT_CHARACTERS

SCHEMA = pa.schema(dict.fromkeys(["source", "file", "reason", "row", "column"], pa.string()))


def possible_ids(unusable: DataFrame, column: str) -> DataFrame:
    """Return, as text, each id that an unusable row may have had in a column.

    In a line that could not be split into columns, any piece may be the id.
    """
    pieces = F.transform(f"{ERROR}.cells", lambda cell: text_id(F.trim(cell)))
    ids = F.array_append(F.coalesce(pieces, F.array()), F.col(column).cast("string"))
    return unusable.select(F.explode(ids).alias(column))


def without_users(rejected: DataFrame, users: DataFrame) -> DataFrame:
    """Return the rows of the `rejected` table that name none of these users."""
    given = (F.get_json_object("row", f"$.{name}") for name in ("user_id", "owner_id"))
    # A broken line has no values, but its file may be named after a user.
    who = F.coalesce(*given, F.when(F.col("row").isNull(), F.col("file")), F.lit(""))
    # An id that was rejected, such as `[ann]`, still names its user.
    names = F.array_append(F.split(who, r"[^\w@-]+"), text_id(who))
    ids = users.select(F.substring(F.col("user_id").cast("string"), 1, KEPT_CHARACTERS).alias("id"))
    # Joining on each name, and not on the list of them, keeps this a hash join.
    found = rejected.select(who.alias("named"), F.explode(names).alias("id")).join(
        ids, "id", "semi"
    )
    return rejected.join(found.select("named"), who == F.col("named"), "anti")
