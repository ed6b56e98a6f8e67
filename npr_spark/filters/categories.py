"""Matching a catalog's category paths against the denied ones."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from npr_spark.category_paths import join_path, split_path


def category_paths(rows: DataFrame) -> Column:
    """Return each row's paths, spelled as `art > nudes > `. Empty where it has none."""

    def spelled(path: Column) -> Column:
        levels = F.regexp_replace(path, r'^\s*\["|"\]\s*$', "")
        parted = F.regexp_replace(F.regexp_replace(levels, r'>+|",\s*"', " > "), r"(?U)\s+", " ")
        return F.concat(F.lower(F.trim(parted)), F.lit(" > "))

    paths = F.array("category")
    if "categories" in rows.columns:
        paths = F.coalesce("categories", paths)
    return F.transform(F.array_compact(paths), spelled)


def lies_in(paths: Column, categories: Sequence[str]) -> Column:
    """Return whether any of the paths is one of the categories, or lies below one."""
    starts = F.lit([f"{join_path(split_path(category)).lower()} > " for category in categories])
    return F.exists(paths, lambda path: F.exists(starts, lambda start: path.startswith(start)))
