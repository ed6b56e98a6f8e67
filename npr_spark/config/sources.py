"""Where the input data is."""

import glob
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar, Final, Literal, Self

from pydantic import Field, field_validator, model_validator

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
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff")
NEEDS = {
    "items": "likes",
    "users": "likes",
    "photos": "products",
    "products": "photos",
    "taxonomy": "products",
    "brands": "products",
}
UNDO: Final = "undo"
US_MAINLAND = {"south": 24.39, "west": -124.85, "north": 49.39, "east": -66.88}


class ValueFormats(Section):
    """How a source writes the values that could be read in several ways."""

    timestamp_format: str | None = None
    """A Spark pattern such as `dd/MM/yyyy`, for times that could be read in two ways."""
    decimal_mark: Literal[".", ","] | None = None
    """`.` or `,`, for numbers such as `1,234`. The other is then taken to mark thousands."""
    tag_separator: str | None = None
    """What parts tags, in place of commas, semicolons and bars. With `""`, nothing does."""


class Source(ValueFormats):
    """A path alone is short for `{path: ...}`."""

    suffixes: ClassVar[dict[str, str]] = SUFFIXES

    path: Location | None = None
    """A file, a folder, a glob or a URL."""
    table: str | None = None
    """A catalog table, in place of a path."""
    format: TableFormat | None = None
    """By default, from the files' suffix. `json` is JSON Lines."""
    columns: dict[str, str | list[str]] = {}
    """Your names for our columns, as in `{user_id: userId}`. `tags` may name several."""
    expressions: dict[str, str] = {}
    """Spark SQL for our columns, as in `{user_id: "lower(member.id)"}`."""
    where: str | None = None
    """A Spark SQL condition on your columns, as in `action = 'fave' AND NOT deleted`."""
    header: list[str] = []
    """The names of the columns, for a CSV file that has none."""
    options: dict[str, str | bool | int] = {}
    """Options for Spark's reader, as in `{encoding: windows-1252}`."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("give either path or table")
        if both := self.columns.keys() & self.expressions.keys():
            raise ValueError(f"{min(both)} is under both columns and expressions")
        if any(len(self.names_of(name)) != 1 for name in self.columns if name != "tags"):
            raise ValueError("only tags can come from several columns")
        return self

    def __str__(self) -> str:
        return self.table or str(self.path).rpartition("/")[2]

    def names_of(self, column: str) -> list[str]:
        """Return the source's names for one of our columns."""
        names = self.columns.get(column, column)
        return [names] if isinstance(names, str) else names

    def header_names(self, columns: Collection[str]) -> list[str]:
        """Return the source's names for those of our columns that no expression makes."""
        ours = [name for name in columns if name not in self.expressions]
        return [theirs for name in ours for theirs in self.names_of(name)]

    def reader_options(self) -> dict[str, str | bool | int]:
        """Return `options` with their names in lower case, since Spark ignores case."""
        return {name.lower(): value for name, value in self.options.items()}

    def narrowed(self, columns: Collection[str], **expressions: str) -> Self:
        """Return the source with just these of our columns, more `expressions` and no `where`."""
        return self.model_copy(
            update={
                "where": None,
                "vectors": None,
                "columns": {name: x for name, x in self.columns.items() if name in columns},
                "expressions": {n: x for n, x in self.expressions.items() if n in columns}
                | expressions,
            }
        )

    def is_filtered(self) -> bool:
        """Return whether it leaves some ids out on purpose."""
        return bool(self.where)

    def local_files(self) -> list[Path] | None:
        """Return what a local path names. None for a URL or a table, which only Spark can see."""
        if self.path is None or is_url(self.path):
            return None
        if Path(self.path).exists():
            return [Path(self.path)]
        found = glob.glob(self.path, recursive=True)  # noqa: PTH207 (the pattern is absolute)
        return sorted(map(Path, found))

    def known_format(self) -> str | None:
        """Return the format as given, or as the names of the files agree. None for a table."""
        if self.format or self.table:
            return self.format
        first = (self.local_files() or [Path(str(self.path))])[0]
        if (first / "_delta_log").is_dir():
            return "delta"
        paths = first.rglob("[!._]*") if first.is_dir() else [first]
        bare = (path.name.lower().removesuffix(".gz").removesuffix(".bz2") for path in paths)
        found = {self.suffixes.get(Path(name).suffix) for name in bare} - {None}
        return found.pop() if len(found) == 1 else None


class Likes(Source):
    """A source of likes, ratings or events."""

    min_rating: float | None = None
    """Only rows whose `rating` is at least this are likes."""
    events: dict[str, float | Literal["undo"]] = {}
    """What each value of `event` means, as in `{fave: 1, view: 0, unfave: undo}`. A weight above
    0 is a like, and `undo` takes back the user's earlier likes of the item."""
    ignore: list[str] = []
    """Columns that look like ratings, weights or events, and do not decide what is a like."""

    @field_validator("events", mode="before")
    @classmethod
    def _lower_case_names(cls, events: object) -> object:
        """Turn each event's name into lower-case text. YAML reads `1` and `true` as values."""
        if not isinstance(events, dict):
            return events
        named: dict[str, object] = {}
        for name, meaning in events.items():
            if named.setdefault(str(name).strip().lower(), meaning) != meaning:
                raise ValueError(f"{name} has two meanings, since case is ignored")
        return named

    @model_validator(mode="after")
    def _explained(self) -> Self:
        if self.events and not self.liking_events():
            raise ValueError("events needs at least one like, which is a weight above 0")
        if "event" in self.expressions and not self.events:
            raise ValueError("an event needs `events`, as in {fave: 1, view: 0, unfave: undo}")
        if "rating" in self.expressions and self.min_rating is None:
            raise ValueError("a rating needs `min_rating`")
        return self

    def has_weights(self) -> bool:
        """Return whether the config names a `weight` column."""
        return "weight" in self.columns or "weight" in self.expressions

    def liking_events(self) -> list[str]:
        """Return the events that are likes."""
        return [name for name, weight in self.events.items() if weight != UNDO and weight > 0]

    def undoing_events(self) -> list[str]:
        """Return the events that take earlier likes back."""
        return [name for name, meaning in self.events.items() if meaning == UNDO]


class Pictures(Source):
    """A source with a row for each image."""

    suffixes = SUFFIXES | dict.fromkeys(IMAGE_SUFFIXES, "images")

    format: TableFormat | Literal["yfcc100m", "images"] | None = None  # type: ignore[assignment]
    """Also `yfcc100m`, for either of its layouts, and `images`, for a folder of image files."""
    more_tags: list[Source] = []
    """Further sources, each with the id and `tags`, on any number of rows for an id."""
    vectors: Location | None = None
    """A `.npy` matrix of visual vectors, with a row for each of the source's, in its order."""

    @field_validator("more_tags", mode="before")
    @classmethod
    def _one_or_several(cls, sources: object) -> object:
        return [sources] if isinstance(sources, str | dict) else sources


class BoundingBox(Section):
    """An area in degrees. It crosses the date line if `west` is above `east`."""

    south: float = Field(ge=-90, le=90)
    west: float = Field(ge=-180, le=180)
    north: float = Field(ge=-90, le=90)
    east: float = Field(ge=-180, le=180)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, box: Any) -> Any:
        return US_MAINLAND if box == "us-mainland" else box


class Items(Pictures):
    """The source of the images that may be recommended."""

    bounding_box: BoundingBox | None = None
    """Keep only the items inside `{south: …, west: …, north: …, east: …}`, or `us-mainland`."""
    missing_items: Literal["hide", "list"] | None = None
    """For liked items that the source lacks: `hide` if they are gone from the site, or `list` if
    the source describes only some items. By default they are hidden, and over 30% is refused."""

    def is_filtered(self) -> bool:
        return bool(self.where or self.bounding_box or self.format == "yfcc100m")


class Taxonomy(Source):
    """A source of product categories."""

    suffixes = SUFFIXES | {".txt": "text", ".u8": "odp", ".rdf": "odp"}

    format: TableFormat | Literal["text", "odp"] | None = None  # type: ignore[assignment]
    """Also `text`, for Shopify's and Google's files, and `odp`, for an Open Directory dump."""
    subtree: str = "Shopping"
    """The part of an ODP dump to keep."""


class Users(Source):
    """A source of users and their attributes."""

    attributes: list[str] | None = None
    """The columns that describe a user. By default, only those that `expressions` makes."""


class Sources(Section):
    """The input data, by its role."""

    likes: Likes | None = None
    """`user_id`, `item_id` and any of `timestamp`, `rating`, `weight` and `event`."""
    items: Items | None = None
    """`item_id` and any of `latitude`, `longitude`, `tags`, `title`, `description`, `visual`
    or `image`, `owner_id`, `category` and `created_at`."""
    users: Users | None = None
    """`user_id` and the columns under `attributes`. It also names the users who have no likes."""
    photos: Pictures | None = None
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
        for name, needed in NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise ValueError(f"{name} is of no use without {needed}")
        return self

    def only(self, among: Collection[str]) -> Self:
        """Return a copy with only the sources of these names."""
        return self.model_validate(self.given(among))

    def given(self, among: Collection[str]) -> dict[str, Source]:
        """Return the sources of these names that are set."""
        return {name: source for name, source in self if source and name in among}
