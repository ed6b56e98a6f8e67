"""Opening the user's files and tables, with Spark's own readers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from npr_spark.config.sources import Source, Taxonomy, Users
from npr_spark.core.products.taxonomy_files import parse_odp, parse_taxonomy_text
from npr_spark.core.products.trees import TopicTree
from npr_spark.errors import ConfigError, DataError
from npr_spark.storage.files import located
from npr_spark.transforms.attributes import can_be_an_attribute, named_values
from npr_spark.transforms.image_files import with_absolute_paths
from npr_spark.transforms.parsing import Layout, checked, parse

# Every CSV column is read as text, so that `007` and `NA` stay what they are.
CSV: dict[str, str | bool] = {
    "header": True,
    "enforceSchema": False,
    "multiLine": True,
    "escape": '"',
    "ignoreLeadingWhiteSpace": True,
    "ignoreTrailingWhiteSpace": True,
    "columnPruning": False,  # with pruning, a row with too many fields goes unnoticed
    "mode": "FAILFAST",
}
READERS: dict[str, tuple[str, dict[str, str | bool]]] = {
    "csv": ("csv", CSV),
    "tsv": ("csv", CSV | {"sep": "\t"}),
    "json": ("json", {"mode": "FAILFAST"}),
    "parquet": ("parquet", {}),
    "delta": ("delta", {}),
}


def read_source(spark: SparkSession, source: Source, layout: Layout) -> DataFrame:
    """The source's rows, typed and checked, under our column names."""
    with _explained(source):
        raw = _open(spark, source)
        raw = _renamed(
            _with_attributes(raw, source) if isinstance(source, Users) else raw, source, layout
        )
        rows = checked(parse(raw, layout, source.timestamp_format), str(source), layout.key)
    if "image" in rows.columns and source.path:
        return with_absolute_paths(rows, source.path.rpartition("/")[0])
    return rows


def read_published_taxonomy(source: Taxonomy) -> TopicTree:
    """A file in a publisher's own form, which may be gzipped."""
    filesystem, path = located(str(source.path))
    with filesystem.open_input_stream(path) as stream:
        if source.known_format() == "odp":
            return parse_odp(stream, source.subtree)
        return parse_taxonomy_text(stream.read())


def _renamed(rows: DataFrame, source: Source, layout: Layout) -> DataFrame:
    known = layout.kinds
    if unknown := sorted(source.columns.keys() - set(known)):
        raise ConfigError(f"{source}: `columns` can map {', '.join(known)}, but not {unknown[0]}")
    selected = []
    for name in known:
        wanted = source.columns.get(name, name)
        matches = [column for column in rows.columns if _plain(column) == _plain(wanted)]
        if len(matches) > 1:
            raise DataError(f"{source}: {' and '.join(matches)} could both be {name}. Rename one.")
        if matches:
            selected.append(_named(matches[0]).alias(name))
        elif name in layout.required or name in source.columns:
            raise DataError(
                f"{source} has no column {wanted}; it has {rows.columns[:20]}. Name yours under "
                "`columns`, or set the separator or the encoding under `options`."
            )
    return rows.select(*selected)


def _with_attributes(rows: DataFrame, source: Users) -> DataFrame:
    key = _plain(source.columns.get("user_id", "user_id"))
    usable = {
        _plain(column.name): column
        for column in rows.schema
        if can_be_an_attribute(column.dataType) and _plain(column.name) != key
    }
    chosen = usable if source.attributes is None else source.attributes
    if missing := [name for name in chosen if _plain(name) not in usable]:
        raise DataError(f"{source} has no column {missing[0]} that can be an attribute")
    columns = (usable[_plain(name)] for name in chosen)
    values = [named_values(c.name, _named(c.name), c.dataType) for c in columns]
    ids = rows.select(*(_named(name) for name in rows.columns if name and _plain(name) == key))
    if not ids.columns:
        return rows  # which lacks the id, and is refused with the columns that it has
    return (
        rows.select(*map(_named, ids.columns), F.concat(*values).alias("attributes"))
        if values
        else ids
    )


def _named(column: str) -> Column:
    return F.col(f"`{column.replace('`', '``')}`")


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    """Turns Spark's stack trace about a source into one line."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        causes = re.findall(r"^Caused by: [\w.$]+: (.*)", str(error), re.MULTILINE)
        named = [cause for cause in causes if cause.startswith("[")] or causes
        cause = named[-1] if named else " ".join(str(error).splitlines()[:2])
        raise DataError(f"cannot read {source}: {cause[:400]}") from error


def _open(spark: SparkSession, source: Source) -> DataFrame:
    if source.table:
        return spark.read.options(**source.options).table(source.table)
    name, options = READERS[str(source.known_format())]
    paths = [str(source.path)]
    if (files := source.local_files()) is not None:
        # Spark would take brackets in a name for a pattern, and a bare path for one on HDFS.
        literal = (lambda text: text) if name == "delta" else _without_patterns
        paths = [f"file:{literal(str(file))}" for file in files]
    reader = spark.read.format(name).options(**options | source.options)
    return reader.load(paths[0] if len(paths) == 1 else paths)


def _without_patterns(path: str) -> str:
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)


def _plain(name: str) -> str:
    """`User ID` and `userId` are both `user_id`."""
    return re.sub(r"[\s_-]", "", name).casefold()
