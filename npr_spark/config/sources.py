"""Where the input data is."""

import glob
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from npr_spark.config.section import Location, Section, is_url

TableFormat = Literal["parquet", "csv", "tsv", "json", "delta"]
SUFFIXES = {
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

    suffixes: ClassVar[dict[str, str]] = SUFFIXES

    path: Location | None = None
    """A file, a folder, a glob or a URL."""
    table: str | None = None
    """A catalog table, in place of a path."""
    format: TableFormat | None = None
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

    def known_format(self) -> str | None:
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
        return next((self.suffixes[suffix] for suffix in suffixes if suffix in self.suffixes), None)


class Taxonomy(Source):
    suffixes = SUFFIXES | {".txt": "text", ".u8": "odp", ".rdf": "odp"}

    format: TableFormat | Literal["text", "odp"] | None = None  # type: ignore[assignment]
    """Also `text`, for Shopify's and Google's files, and `odp`, for an Open Directory dump."""
    subtree: str = "Shopping"
    """The part of an ODP dump to keep."""


class Users(Source):
    attributes: list[str] | None = None
    """The columns that describe a user. By default, all of text, numbers, truth values or lists."""


class Sources(Section):
    likes: Source | None = None
    """`user_id`, `item_id` and, optionally, `timestamp`."""
    items: Source | None = None
    """`item_id` and any of `latitude`, `longitude`, `tags`, `title`, `description`, `visual`
    or `image`, `owner_id`, `category` and `created_at`."""
    users: Users | None = None
    """`user_id` and any attributes. It also names the users who have no likes."""
    photos: Source | None = None
    """`photo_id`, `user_id` and any of `page_id`, `timestamp`, `tags`, `title`, `comments`, and
    `visual` or `image`."""
    products: Source | None = None
    """`title` and any of `product_id`, `category`, `brand`, `description` and `priority`."""
    taxonomy: Taxonomy | None = None
    """`path` and, optionally, `description`. By default, the products' own categories."""
    brands: Source | None = None
    """`category`, `brand` and, optionally, `description`."""
    judgements: Source | None = None
    """`user_id`, `product_id` and `judgement` (`perfect`, `relevant` or `irrelevant`), for
    `evaluate`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needs = {"items": "likes", "users": "likes", "photos": "products", "products": "photos"}
        for name, needed in (needs | {"taxonomy": "products", "brands": "products"}).items():
            if getattr(self, name) and not getattr(self, needed):
                raise ValueError(f"{name} is of no use without {needed}")
        return self

    def given(self, among: Collection[str]) -> dict[str, Source]:
        return {name: source for name, source in self if source and name in among}
