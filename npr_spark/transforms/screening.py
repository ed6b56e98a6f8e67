"""Parting a source's usable rows from those that are rejected."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.transforms.parsing import FAULT, as_text

SPREADSHEET_DAYS = (20_000, 60_000)  # 1954 to 2064, counted from 1900
CONTEXT_COLUMNS = ("latitude", "tags", "title", "description", "visual", "image", "category")


@dataclass(frozen=True)
class Screened:
    rows: DataFrame
    rejected: DataFrame
    """`file`, `reason` and `row`."""
    row_count: int
    rejected_count: int
    example: str | None
    coverage: dict[str, float]
    """For each of CONTEXT_COLUMNS, the share of the usable rows that have it."""


def screened(parsed: DataFrame, origin: str, key: Sequence[str], most_rejected: float) -> Screened:
    """With a `key`, one row for each. Rows that share one and differ are all rejected."""
    key = [name for name in key if name in parsed.columns]
    by_width = _tallies(parsed, key)
    if not by_width:
        raise DataError(f"{origin} has no rows, or its `where` leaves none")
    if any(tally.day_numbers for tally in by_width) and not any(t.other_times for t in by_width):
        raise DataError(
            f"{origin}: its times look like a spreadsheet's day numbers. Save them as dates."
        )
    total, checked = sum(tally.usable + tally.lost for tally in by_width), parsed
    widths = [tally for tally in by_width if tally.width is not None]
    if len(widths) > 1:
        usual = max(widths, key=lambda tally: (tally.usable, tally.width)).width
        reason = F.format_string(f"visual has %d values, and most have {usual}", F.size("visual"))
        checked = _rejecting(checked, F.array_size("visual") != usual, reason)
    if key and (len(by_width) > 1 or by_width[0].keys < by_width[0].usable):
        checked = _once_each(checked, key)
    if checked is not parsed:
        by_width = _tallies(checked, [])

    lost, bad = (sum(tally[name] for tally in by_width) for name in ("lost", "bad"))
    example = min((tally.example for tally in by_width if tally.example), default=None)
    if lost > most_rejected * total or lost == total:
        allowed = f", which is over ingest.max_rejected_share ({most_rejected:g})" * (
            most_rejected > 0
        )
        raise DataError(
            f"{origin}: {lost:,} of {total:,} rows are unusable{allowed}. In one, {example}."
        )
    usable, kept = F.col(FAULT).isNull(), sum(tally.usable for tally in by_width)
    rejected = checked.where(~usable if bad else F.lit(False))
    return Screened(
        (checked.where(usable) if bad else checked).drop(FAULT),
        rejected.select(
            F.coalesce(f"{FAULT}.file", F.lit(origin)).alias("file"),
            f"{FAULT}.reason",
            f"{FAULT}.row",
        ),
        total,
        lost,
        example,
        {name: sum(tally[f"with_{name}"] for tally in by_width) / kept for name in CONTEXT_COLUMNS},
    )


def _tallies(parsed: DataFrame, key: Sequence[str]) -> list[Row]:
    """One for each length of the usable rows' vectors."""
    usable = F.col(FAULT).isNull()
    width = F.array_size("visual") if "visual" in parsed.columns else F.lit(None).cast("int")
    times = [F.unix_seconds(n) for n, kind in parsed.dtypes if kind == "timestamp"] or [F.lit(0)]
    filled = {name: F.col(name) for name in parsed.columns}
    example = F.concat_ws(", in ", f"{FAULT}.reason", f"{FAULT}.file")
    keys = F.count_distinct(*(F.when(usable, F.col(name)) for name in key)) if key else F.lit(0)
    return (
        parsed.groupBy(F.when(usable, width).alias("width"))
        .agg(
            F.count_if(usable).alias("usable"),
            F.count(FAULT).alias("bad"),
            F.coalesce(F.sum(f"{FAULT}.lines"), F.lit(0)).alias("lost"),
            F.min(F.when(~usable, example)).alias("example"),
            F.bool_or(times[0].between(*SPREADSHEET_DAYS)).alias("day_numbers"),
            F.bool_or(~times[0].between(*SPREADSHEET_DAYS)).alias("other_times"),
            keys.alias("keys"),
            *(
                F.count(F.when(usable, filled.get(name))).alias(f"with_{name}")
                for name in CONTEXT_COLUMNS
            ),
        )
        .collect()
    )


def _once_each(parsed: DataFrame, key: Sequence[str]) -> DataFrame:
    usable = F.col(FAULT).isNull()
    rows = parsed.where(usable).distinct()
    counted = rows.withColumn("versions", F.count("*").over(Window.partitionBy(*key)))
    reason = F.format_string(f"{key[0]} %s is on several rows, which differ", F.col(key[0]))
    clashes = _rejecting(counted, F.col("versions") > 1, reason, rows.columns)
    return clashes.drop("versions").unionByName(parsed.where(~usable))


def _rejecting(
    rows: DataFrame, condition: Column, reason: Column, columns: Sequence[str] = ()
) -> DataFrame:
    shown = [name for name in columns or rows.columns if name != FAULT]
    row = as_text({name: (F.col(name), rows.schema[name].dataType) for name in shown})
    found = F.struct(
        reason.alias("reason"),
        F.lit(1).alias("lines"),
        row.alias("row"),
        F.lit(None).cast("string").alias("file"),
    )
    return rows.withColumn(FAULT, F.coalesce(FAULT, F.when(condition, found)))
