"""Parting a source's usable rows and values from those that are rejected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from npr_spark.errors import DataError
from npr_spark.ingest.parsing import BAD_VALUES, FAULT, as_text, described

SPREADSHEET_DAYS = (20_000, 60_000)  # 1954 to 2064, counted from 1900
# A context or a rule depends on each, so the gate watches how many rows have it.
WATCHED_COLUMNS = (
    *("latitude", "tags", "title", "description", "visual", "image"),
    *("category", "owner_id"),
)
MISREAD_VALUES = 10  # with this many bad values and no good one, even a sparse column is misread


@dataclass(frozen=True)
class Screened:
    rows: DataFrame
    """The usable rows that are wanted."""
    unusable: DataFrame
    """The rejected rows, as far as they could be read, with their FAULT."""
    rejected: DataFrame
    """`file`, `reason`, `row` and `column`, for each unusable row and each bad value."""
    row_count: int
    kept_count: int
    rejected_count: int
    """Unusable rows plus bad values."""
    example: str | None
    coverage: dict[str, float]
    """For each of WATCHED_COLUMNS, the share of the usable rows that have it."""


def screened(
    parsed: DataFrame,
    origin: str,
    key: Sequence[str],
    wanted: Column,
    most_rejected: float,
    count_distinct: bool = False,
) -> Screened:
    """Split parsed rows into those to keep and those to reject, or refuse the whole source.

    With a `key`, one row is kept for each, and rows that share one and differ are all rejected.
    Without one, repeats stay, and `count_distinct` leaves them out of `kept_count`.
    `most_rejected` limits the share of unusable rows, and of bad values in each column.
    """
    key = [name for name in key if name in parsed.columns]
    usable, distinct = F.col(FAULT).isNull(), count_distinct and not key
    tallies = _tallies(parsed, key, wanted, distinct)
    if not tallies:
        raise DataError(f"{origin} has no rows, or its `where` leaves none")
    if any(tally.day_numbers for tally in tallies) and not any(t.other_times for t in tallies):
        raise DataError(
            f"{origin}: its times look like a spreadsheet's day numbers. Save them as dates."
        )
    widths = [tally for tally in tallies if tally.width is not None]
    if len(widths) > 1:
        parsed = _with_width(parsed, max(widths, key=lambda t: (t.usable, t.width)).width)
        tallies = _tallies(parsed, key, wanted, distinct)
    given = _summed(tallies)
    total, checked = given["usable"] + given["lost"], parsed.drop(BAD_VALUES)
    if key and (len(tallies) > 1 or given["keys"] < given["usable"]):
        checked = _once_each(checked, key)
        counts = _summed(final := _tallies(checked, [], wanted, distinct))
    else:
        counts, final = given, tallies

    example = min((tally.example for tally in final if tally.example), default=None)
    if (lost := counts["lost"]) > most_rejected * total or lost == total:
        raise DataError(
            f"{origin}: {lost:,} of {total:,} rows are unusable{_over(most_rejected)}. "
            f"In one, {example}."
        )
    bad_values = _bad_values(parsed, origin, given, most_rejected)
    if not counts["kept"]:
        raise DataError(f"no row of {origin} passes its min_rating, weight, events or bounding_box")

    unusable = checked.where(~usable if lost else F.lit(False))
    rejected = unusable.select(f"{FAULT}.*").drop("lines", "cells")
    if bad_values:
        rejected = rejected.union(parsed.select(F.inline(BAD_VALUES)))
    rows = checked.where(usable & wanted if lost else wanted).drop(FAULT)
    return Screened(
        rows=rows if counts["several_categories"] else rows.drop("categories"),
        unusable=unusable,
        rejected=rejected.fillna({"file": origin}),
        row_count=total,
        kept_count=counts["kept"],
        rejected_count=lost + bad_values,
        example=example or min((t.bad_value for t in tallies if t.bad_value), default=None),
        coverage={n: counts.get(f"with_{n}", 0) / counts["usable"] for n in WATCHED_COLUMNS},
    )


def _bad_values(
    parsed: DataFrame, origin: str, counts: Mapping[str, int], most_rejected: float
) -> int:
    """Return the number of bad values, or refuse a column that has too many."""
    bad = {name: counts[f"bad_{name}"] for name in _value_columns(parsed)}
    for name, count in bad.items():
        too_many = count > most_rejected * counts["usable"]
        if too_many or (count >= MISREAD_VALUES and not counts[f"with_{name}"]):
            values = parsed.select(F.inline(BAD_VALUES)).where(F.col("column") == name)
            (example,) = values.select(F.concat_ws(", in ", "reason", "file")).take(1)
            verdict = _over(most_rejected) if too_many else ", and none has a good one"
            raise DataError(
                f"{origin}: {count:,} of {counts['usable']:,} rows have an unusable "
                f"{name}{verdict}. In one, {example[0]}."
            )
    return sum(bad.values())


def _over(most_rejected: float) -> str:
    return f", which is over ingest.max_rejected_share ({most_rejected:g})" if most_rejected else ""


def _value_columns(parsed: DataFrame) -> list[str]:
    return [name for name in parsed.columns if name not in (FAULT, BAD_VALUES)]


def _tallies(parsed: DataFrame, key: Sequence[str], wanted: Column, distinct: bool) -> list[Row]:
    """Count all that `screened` needs in one pass. There is a row for each width of `visual`."""
    usable, names = F.col(FAULT).isNull(), _value_columns(parsed)
    width = F.array_size("visual") if "visual" in names else F.lit(None).cast("int")
    times = [F.unix_seconds(n) for n, kind in parsed.dtypes if kind == "timestamp"] or [F.lit(0)]
    example = F.concat_ws(", in ", f"{FAULT}.reason", f"{FAULT}.file")
    several = F.array_size("categories") > 1 if "categories" in names else F.lit(False)
    figures = {
        "usable": F.count_if(usable),
        "kept": F.count_if(usable & wanted),
        "lost": F.coalesce(F.sum(f"{FAULT}.lines"), F.lit(0)),
        "example": F.min(F.when(~usable, example)),
        "day_numbers": F.bool_or(times[0].between(*SPREADSHEET_DAYS)),
        "other_times": F.bool_or(~times[0].between(*SPREADSHEET_DAYS)),
        "several_categories": F.count_if(several),
    }
    figures |= {f"with_{name}": F.count_if(usable & F.isnotnull(name)) for name in names}
    if key:
        figures["keys"] = F.count_distinct(*(F.when(usable, F.col(name)) for name in key))
    if distinct:
        figures["kept"] = F.count_distinct(F.when(usable & wanted, F.xxhash64(*names)))
    if BAD_VALUES in parsed.columns:
        bad = F.col(BAD_VALUES)
        figures["bad_value"] = F.min(bad[0]["reason"])
        figures |= {f"bad_{n}": F.count_if(F.array_contains(bad["column"], n)) for n in names}
    by_width = parsed.groupBy(F.when(usable, width).alias("width"))
    return by_width.agg(*(value.alias(name) for name, value in figures.items())).collect()


def _summed(tallies: Sequence[Row]) -> dict[str, int]:
    """Add up the tallies' counts."""
    others = ("width", "example", "bad_value", "day_numbers", "other_times")
    names = [name for name in tallies[0].asDict() if name not in others]
    return {name: sum(tally[name] for tally in tallies) for name in names}


def _with_width(parsed: DataFrame, width: int) -> DataFrame:
    """Turn each vector of another width into a bad value."""
    odd = F.col(FAULT).isNull() & (F.array_size("visual") != width)
    reason = F.format_string(f"visual has %d values, and most have {width}", F.size("visual"))
    entry = described(F.lit("visual"), reason, _row_text(parsed))
    bad_values = F.array_append(F.coalesce(BAD_VALUES, F.array()), entry)
    return parsed.withColumns(
        {
            BAD_VALUES: F.when(odd, bad_values).otherwise(F.col(BAD_VALUES)),
            "visual": F.when(~odd, F.col("visual")),
        }
    )


def _once_each(parsed: DataFrame, key: Sequence[str]) -> DataFrame:
    """Drop repeated rows, and give a FAULT to the rows that share a key and differ."""
    usable = F.col(FAULT).isNull()
    differ = F.count("*").over(Window.partitionBy(*key)) > 1
    reason = F.format_string(f"{key[0]} %s is on several rows, which differ", F.col(key[0]))
    clash = described(F.lit(None), reason, _row_text(parsed)).withField("lines", F.lit(1))
    clash = clash.withField("cells", F.lit(None).cast("array<string>"))
    rows = parsed.where(usable).distinct().withColumn(FAULT, F.when(differ, clash))
    return rows.unionByName(parsed.where(~usable))


def _row_text(parsed: DataFrame) -> Column:
    return as_text({n: (F.col(n), parsed.schema[n].dataType) for n in _value_columns(parsed)})
