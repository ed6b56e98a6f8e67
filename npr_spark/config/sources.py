"""Where the input data is."""

import glob
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from npr_spark.config.section import Location, Section, is_url

Format = Literal["parquet", "csv", "tsv", "json", "delta"]
SUFFIXES: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
}


class Source(Section):
    """A path alone is short for `{path: ...}`."""

    path: Location | None = None
    """A file, a folder, a glob or a URL."""
    table: str | None = None
    """A catalog table, in place of a path."""
    format: Format | None = None
    """By default, from the files' suffix. `json` is JSON Lines."""
    columns: dict[str, str] = {}
    """Your names for our columns, as in `{user_id: userId}`."""
    options: dict[str, str | bool | int] = {}
    """Options for Spark's reader, as in `{sep: ";"}`."""
    timestamp_format: str | None = None
    """A Spark pattern such as `dd/MM/yyyy`, for times that are not ISO 8601 or epoch numbers."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("give either path or table")
        return self

    def __str__(self) -> str:
        return self.table or str(self.path).rpartition("/")[2]

    def local_files(self) -> list[Path] | None:
        """What a local path names. None for a URL or a table, which only Spark can look at."""
        if self.path is None or is_url(self.path):
            return None
        if Path(self.path).exists():
            return [Path(self.path)]
        return sorted(map(Path, glob.glob(self.path)))  # noqa: PTH207 (the pattern is absolute)

    def known_format(self) -> Format | None:
        """The format as given, or as the names of the files show it."""
        if self.format:
            return self.format
        first = (self.local_files() or [Path(str(self.path))])[0]
        if (first / "_delta_log").is_dir():
            return "delta"
        names = (
            path.name.lower() for path in (first.rglob("[!._]*") if first.is_dir() else [first])
        )
        suffixes = (Path(name.removesuffix(".gz")).suffix for name in names)
        return next((SUFFIXES[suffix] for suffix in suffixes if suffix in SUFFIXES), None)


class Sources(Section):
    likes: Source | None = None
    """`user_id`, `item_id` and, optionally, `timestamp`."""
    items: Source | None = None
    """`item_id` and any of `latitude`, `longitude`, `tags`, `title`, `description`, `visual`,
    `owner_id`, `category` and `created_at`."""
    users: Source | None = None
    """`user_id`. Users who have no likes get the most popular items."""

    def given(self) -> dict[str, Source]:
        return {name: source for name, source in self if source}
