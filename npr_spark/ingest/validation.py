"""Splitting a source's parsed rows into the usable and the rejected, or refusing the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from npr_spark.config.sources import Source
from npr_spark.errors import DataError
from npr_spark.ingest.column_types import RawColumn
from npr_spark.ingest.parsing import (
    BAD_VALUE,
    ERROR,
    FILE,
    ROW_TEXT,
    row_error,
    row_text,
    value_columns,
)
from npr_spark.ingest.selection import is_wanted

FIRST_DAY_NUMBER, LAST_DAY_NUMBER = 20_000, 60_000  # a spreadsheet's, for 1954 and 2064
MISREAD_VALUES = 10  # with this many bad values and no good one, even a sparse column is misread
USABLE = f"{ERROR} IS NULL"

Counts = Mapping[str, Any]


@dataclass(frozen=True)
class Validated:
    """A source that passed validation."""

    source: Source
    rows: DataFrame
    """The usable rows that its settings want."""
    unusable: DataFrame | None
    """The rejected rows, as far as they could be read, with their ERROR. None if there are none."""
    rejected: DataFrame | None
    """`file`, `reason`, `row` and `column`, for each unusable row and each bad value."""
    row_count: int
    kept_count: int
    rejected_count: int
    """Unusable rows plus bad values."""
    example: str | None
    """One of the reasons."""
    coverage: dict[str, float]
    """For each column, the share of the usable rows that have a value."""
    vector_width: int


def validate(
    parsed: DataFrame,
    source: Source,
    key: Sequence[str],
    max_rejected_share: float = 0,
    count_distinct: bool = False,
) -> Validated:
    """Split parsed rows into those to keep and those to reject. A clean source takes one pass.

    Args:
        parsed: What `parse` returns.
        source: Their source, whose settings say which rows are wanted.
        key: One row is kept for each key. Rows that share one and differ are all rejected.
        max_rejected_share: The most unusable rows, and the most bad values in each column.
        count_distinct: With no key, repeats stay. This leaves them out of `kept_count`.
    """
    key = [name for name in key if name in parsed.columns]
    wanted = is_wanted(source, parsed.columns)
    given = _count(parsed, wanted, key, count_distinct and not key)
    total = given["usable"] + given["lost"]
    if not total:
        raise DataError(f"{source} has no rows, or its `where` leaves none")
    if (
        FIRST_DAY_NUMBER
        <= (given.get("earliest") or 0)
        <= given.get("latest", 0)
        <= LAST_DAY_NUMBER
    ):
        raise DataError(
            f"{source}: its times look like a spreadsheet's day numbers. Save them as dates."
        )
    if given.get("narrowest") != given.get("widest"):
        parsed = _with_one_vector_width(parsed, source)
        given = _count(parsed, wanted, key, count_distinct and not key)
    checked, counts = parsed, given
    if key and given["keys"] < given["usable"]:
        checked = _once_for_each_key(parsed, source, key)
        counts = _count(checked, wanted)

    lost = counts["lost"]
    bad = {name: given[f"bad_{name}"] for name in value_columns(parsed) if given.get(f"bad_{name}")}
    unusable = checked.where(f"NOT {USABLE}") if lost else None
    rejected = _rejected(unusable, parsed, list(bad))
    examples = {} if rejected is None else _examples(rejected)
    if lost > max_rejected_share * total or lost == total:
        raise DataError(
            f"{source}: {lost:,} of {total:,} rows are unusable{_over(max_rejected_share)}. "
            f"In one, {examples[None]}."
        )
    for name, count in bad.items():
        too_many = count > max_rejected_share * given["usable"]
        if too_many or (count >= MISREAD_VALUES and not given[f"with_{name}"]):
            verdict = _over(max_rejected_share) if too_many else ", and none has a good one"
            raise DataError(
                f"{source}: {count:,} of {given['usable']:,} rows have an unusable "
                f"{name}{verdict}. In one, {examples[name]}."
            )
    if not counts["kept"]:
        raise DataError(f"no row of {source} passes its min_rating, weight, events or bounding_box")

    names = value_columns(checked)
    rows = checked.where(F.isnull(ERROR) & wanted if lost else wanted).select(*names)
    return Validated(
        source,
        rows=rows if counts.get("with_several_categories") else rows.drop("categories"),
        unusable=unusable,
        rejected=None if rejected is None else rejected.fillna({"file": str(source)}),
        row_count=total,
        kept_count=counts["kept"],
        rejected_count=lost + sum(bad.values()),
        example=examples.get(None) or min(examples.values(), default=None),
        coverage={name: counts[f"with_{name}"] / counts["usable"] for name in names},
        vector_width=counts.get("widest") or 0,
    )


def _over(limit: float) -> str:
    return f", which is over ingest.max_rejected_share ({limit:g})" if limit else ""


def _count(
    parsed: DataFrame, wanted: Column, key: Sequence[str] = (), distinct: bool = False
) -> Counts:
    """Count all that `validate` needs in one pass."""
    names = value_columns(parsed)
    figures = {
        "usable": "count_if(usable)",
        "kept": "count_if(usable AND wanted)",
        "lost": f"coalesce(sum({ERROR}.lines), 0)",
    }
    if distinct:
        figures["kept"] = (
            f"count(DISTINCT if(usable AND wanted, xxhash64({','.join(names)}), NULL))"
        )
    if key:
        figures["keys"] = f"count(DISTINCT {', '.join(f'if(usable, {x}, NULL)' for x in key)})"
    for name, kind in parsed.select(*names).dtypes:
        figures[f"with_{name}"] = f"count_if(usable AND {name} IS NOT NULL)"
        if BAD_VALUE + name in parsed.columns:
            figures[f"bad_{name}"] = f"count({BAD_VALUE}{name})"
        if kind == "timestamp":
            figures["earliest"] = f"min(unix_seconds({name}))"
            figures["latest"] = f"max(unix_seconds({name}))"
    if "visual" in names:
        figures["narrowest"] = "min(if(usable, array_size(visual), NULL))"
        figures["widest"] = "max(if(usable, array_size(visual), NULL))"
    if "categories" in names:
        figures["with_several_categories"] = "count_if(array_size(categories) > 1)"
    rows = parsed.withColumns({"usable": F.isnull(ERROR), "wanted": wanted})
    return dict(zip(figures, rows.selectExpr(*figures.values()).collect()[0], strict=True))


def _rejected(unusable: DataFrame | None, parsed: DataFrame, bad: list[str]) -> DataFrame | None:
    """Return `file`, `reason`, `row` and `column`, for the unusable rows and the bad values."""
    names, rows = ("file", "reason", "row", "column"), None
    if unusable is not None:
        rows = unusable.select(FILE, f"{ERROR}.reason", ROW_TEXT, F.lit(None).cast("string"))
    if bad:
        reasons = F.map_from_arrays(F.lit(bad), F.array(*(BAD_VALUE + name for name in bad)))
        values = parsed.where(F.coalesce(*(BAD_VALUE + name for name in bad)).isNotNull())
        values = values.select(FILE, ROW_TEXT, F.explode(reasons)).dropna(subset="value")
        values = values.select(FILE, "value", ROW_TEXT, "key")
        rows = values if rows is None else rows.union(values)
    # It gives the examples, and is then written.
    return None if rows is None else rows.toDF(*names).localCheckpoint(eager=False)


def _examples(rejected: DataFrame) -> dict[str | None, str]:
    """Return a reason for each column that has bad values, and under None for a whole row."""
    examples = rejected.groupBy("column").agg(F.min(F.concat_ws(", in ", "reason", "file")))
    return {row[0]: row[1] for row in examples.collect()}


def _with_one_vector_width(parsed: DataFrame, source: Source) -> DataFrame:
    """Turn each vector that lacks the commonest width into a bad value."""
    widths = parsed.where(USABLE).select(F.array_size("visual").alias("width")).dropna()
    _, usual = max((row["count"], row.width) for row in widths.groupBy("width").count().collect())
    is_odd = F.isnull(ERROR) & (F.array_size("visual") != usual)
    reason = F.format_string(f"visual has %d values, and most have {usual}", F.size("visual"))
    return parsed.withColumns(
        {
            f"{BAD_VALUE}visual": F.coalesce(f"{BAD_VALUE}visual", F.when(is_odd, reason)),
            ROW_TEXT: F.coalesce(ROW_TEXT, F.when(is_odd, _parsed_text(parsed, source))),
            "visual": F.when(~F.coalesce(is_odd, F.lit(False)), F.col("visual")),
        }
    )


def _once_for_each_key(parsed: DataFrame, source: Source, key: Sequence[str]) -> DataFrame:
    """Drop repeated rows, and give an ERROR to the rows that share a key and differ."""
    differ = F.count("*").over(Window.partitionBy(*key)) > 1
    reason = F.format_string(f"{key[0]} %s is on several rows, which differ", F.col(key[0]))
    rows = parsed.where(USABLE).select(*value_columns(parsed)).distinct()
    rows = rows.withColumn(ERROR, F.when(differ, row_error(reason)))
    rows = rows.withColumn(ROW_TEXT, _parsed_text(parsed, source))
    return rows.unionByName(parsed.where(f"NOT {USABLE}"), allowMissingColumns=True)


def _parsed_text(parsed: DataFrame, source: Source) -> Column:
    names = value_columns(parsed)
    return row_text({x: RawColumn(F.col(x), parsed.schema[x].dataType, source) for x in names})
