"""What a job records with a table, in the commit's `userMetadata` and in a table property."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from uuid import uuid4

from pydantic import AliasChoices, BaseModel, Field

from npr_spark.errors import DataError

FORMAT_VERSION, OLDEST_FORMAT = 4, 3
METADATA_PROPERTY = "npr_spark.metadata"
# Any other operation is taken to have changed the rows.
MAINTENANCE = {
    "OPTIMIZE",
    "VACUUM START",
    "VACUUM END",
    "SET TBLPROPERTIES",
    "UNSET TBLPROPERTIES",
    "UPGRADE PROTOCOL",
    "COMPUTE STATS",
}


class TableMetadata(BaseModel, frozen=True):
    """What a job records with its tables. It sets the common fields and its own."""

    npr_spark_format: int = FORMAT_VERSION  # first, since our commits are recognised by it
    table: str | None = None
    key: str = Field(
        default_factory=lambda: uuid4().hex, validation_alias=AliasChoices("key", "commit")
    )
    """Names the run of the job. The tables that it wrote together share it."""
    lineage: dict[str, str] = {}
    """The keys of the earlier jobs behind it, by job."""
    settings: dict[str, Any] = {}
    deleted_users: str | None = None
    """A hash of the deleted users, none of whom the table holds."""

    # ingest
    tables: list[str] = []
    sources: dict[str, str] = {}
    """The key of the catalog's source, by name."""
    described: float | None = None
    """How many items the source had."""
    user_share: float = 1

    # features
    widths: dict[str, int] = {}
    image_network: str | None = None
    image_revision: str | None = None

    # sample
    likes_version: int = 0
    likes_stamp: str = ""
    """The key of the `likes` table."""
    buckets: int = 1
    recipe: str = ""
    sizes: dict[str, int] = {}
    attributes: bool = False

    # tables of lists, and the withheld products
    model_version: int = 0
    """Zero for a table that holds no lists."""
    rules: str | None = None
    """The key of the rules that the lists obey."""
    allowed_categories: list[str] = []

    def updated(self, **fields: Any) -> Self:
        """Return a copy with some fields changed, and the same key."""
        return self.model_validate(self.model_dump() | fields)

    def for_table(self, name: str) -> Self:
        """Return a copy to store with a table, in today's format."""
        return self.updated(npr_spark_format=FORMAT_VERSION, table=name)

    def to_json(self) -> str:
        """Return the fields that say anything, as JSON."""
        given = self.model_dump(exclude_defaults=True)
        return json.dumps({"npr_spark_format": self.npr_spark_format, "key": self.key} | given)

    @classmethod
    def from_json(cls, text: str | None, table: str) -> Self | None:
        """Return what we wrote, or None for another writer's text. Refuse an unknown format."""
        if not (text and text.startswith('{"npr_spark_format": ')):
            return None
        fields = json.loads(text)
        if (found := fields["npr_spark_format"]) > FORMAT_VERSION:
            raise DataError(f"a later release wrote the {table} table. Upgrade npr-spark.")
        if found < OLDEST_FORMAT:
            raise DataError(f"the {table} table has format {found}, which was never released")
        return cls.model_validate(fields)


@dataclass(frozen=True)
class Commit:
    """One entry of a Delta table's history."""

    version: int
    time: datetime
    operation: str
    metadata: TableMetadata | None
    """None for another writer's commit."""

    @property
    def changes_rows(self) -> bool:
        return self.operation not in MAINTENANCE


@dataclass(frozen=True)
class TableState:
    """Which rows a table has, and who wrote them."""

    version: int
    data_version: int
    """The last version that may have changed the rows."""
    metadata: TableMetadata
    edited: bool
    """Whether another writer may have changed the rows since our last commit."""

    @classmethod
    def after(cls, commits: Sequence[Commit], metadata: TableMetadata) -> Self:
        """Return the state after these commits, the latest first."""
        if last := next((commit for commit in commits if commit.changes_rows), None):
            return cls(commits[0].version, last.version, metadata, edited=last.metadata is None)
        # Delta has dropped the commit that wrote the rows, so its writer is unknown.
        return cls(commits[0].version, commits[-1].version - 1, metadata, edited=True)
