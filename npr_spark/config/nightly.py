"""The settings that make a nightly run safe: filters, gates and retention."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, PositiveInt

from npr_spark.config.section import Location, Section, Share
from npr_spark.config.sources import Source


class CatalogFilters(Section):
    """The filters that images and products both have."""

    eligible: str | None = None
    """A Spark SQL condition on the source's own columns, such as `in_stock`."""
    denied: Source | None = None
    """Ids that are never listed, and are taken out of the lists that stay."""
    denied_categories: list[str] = []
    """Paths such as `Food > Alcohol`, each with all that lies below it."""
    exclusions: Source | None = None
    """`user_id` with an id not to list for them. For images, also with a blocked `owner_id`."""


class ImageFilters(CatalogFilters):
    """What may be listed of the images."""

    own_uploads: bool = False
    """Whether a user may be shown the items whose `owner_id` is theirs."""
    per_owner: PositiveInt | None = None
    """The most items of one owner in a list."""


class ProductFilters(CatalogFilters):
    """What may be listed of the products."""

    allowed_categories: list[str] = []
    """Paths whose products may be listed although they are underwear, adult or medical goods,
    weapons, alcohol or tobacco."""


class Filters(Section):
    """What may be listed, and for whom."""

    deleted_users: Source | None = None
    """`user_id`. They and their uploads are not ingested or listed, and `clean` erases them."""
    images: ImageFilters = ImageFilters()
    products: ProductFilters = ProductFilters()

    def sources(self) -> dict[str, Source]:
        """Return the filters' own sources, by their dotted names."""
        named = {"deleted_users": self.deleted_users} | {
            f"{kind}.{name}": getattr(getattr(self, kind), name)
            for kind in ("images", "products")
            for name in ("denied", "exclusions")
        }
        return {name: source for name, source in named.items() if source}


class Gates(Section):
    """When a job refuses to replace what is published."""

    max_drop: float = Field(default=0.3, gt=0, le=1)
    """How far a count of rows or of users served, or a context's coverage, may fall below the last
    good run's. `1` accepts anything."""
    beat_popular: bool = True
    """Whether a champion has to beat the most popular items."""
    tolerance: Share | Literal[1] = 0.05
    """How far its NDCG may be below the last champion's. `1` accepts anything."""


class Export(Section):
    """Where and how `export` writes the lists."""

    path: Location | None = None
    """Each export is a new folder in this one. By default, `_export` in the warehouse."""
    format: Literal["parquet", "jsonl"] = "parquet"
    """Of the files."""


class Clean(Section):
    """How long `clean` keeps things."""

    keep_days: float = Field(default=7, ge=0, le=36_500)
    """Tables' replaced files, training checkpoints and what studies and failed runs leave are kept
    this long. A query that still reads a replaced version fails once its files are deleted."""
    keep_versions: PositiveInt = 5
    """The latest versions of each model to keep, besides those in use."""

    def retention(self) -> timedelta:
        """Return `keep_days` as a duration."""
        return timedelta(days=self.keep_days)
