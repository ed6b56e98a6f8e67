"""Every job, with what it reads and writes and the settings that it depends on.

The commands, their order, locking, skipping and overlap follow from this table. A job's code is
the function `npr_spark.jobs.NAME.NAME`, which is imported only when the job has to run.
"""

from dataclasses import dataclass, replace

from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS, SIMILAR_ITEMS, WITHHELD_PRODUCTS

# What jobs read and write besides tables.
IMAGE_MODEL, PRODUCT_MODEL, REPORT, EVERYTHING = "@image_model", "@product_model", "@report", "@all"
MODELS = (IMAGE_MODEL, PRODUCT_MODEL)

# Sources that are matched with one another. Each has a table of its name.
FOR_IMAGES = ("likes", "items", "users")
FOR_PRODUCTS = ("photos", "products", "taxonomy", "brands")


@dataclass(frozen=True)
class JobSpec:
    """One job. Settings are named by their dotted paths in the config."""

    name: str
    summary: str
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    shares: tuple[str, ...] = ()
    """Tables that it writes along with other jobs, and that never make it stale."""
    settings: tuple[str, ...] = ()
    """A change in these, or in the files of a source among them, makes it stale."""
    requires: tuple[str, ...] = ()
    """Settings whose sources and extras have to be there before it starts."""
    opens_images_of: str | None = None
    """A table whose `image` files it reads."""
    nightly_with: tuple[str, ...] = ()
    """`run` includes it if any of these sources is set."""
    source_groups: tuple[tuple[str, ...], ...] = ()
    """Groups of sources that it can read apart, so that a change in one leaves the others."""
    is_study: bool = False
    """Whether it works in tables of its own, and so may run beside the other jobs."""

    @property
    def lock(self) -> str | None:
        """The name of the lock that it holds, if it changes a table or a model."""
        if self.is_study:
            return self.name
        return "run" if set(self.writes) - {REPORT} else None

    @property
    def uses_registry(self) -> bool:
        return self.is_study or not {*MODELS, EVERYTHING}.isdisjoint(self.reads + self.writes)

    def can_overlap(self, other: "JobSpec") -> bool:
        """Return whether two jobs may run at once: neither writes what the other touches."""
        for writer, reader in ((self, other), (other, self)):
            written = {*writer.writes, *writer.shares}
            if EVERYTHING in written or written & {*reader.reads, *reader.writes, *reader.shares}:
                return False
        return not (self.uses_registry and other.uses_registry)  # SQLite takes one writer

    def narrowed(self, group: tuple[str, ...]) -> "JobSpec":
        """Return the part of the job that reads one of its `source_groups`."""
        sources = tuple(f"sources.{name}" for name in group)
        return replace(
            self, name=f"{self.name}.{group[0]}", writes=group, settings=self.settings + sources
        )


_FEATURES = ("item_features", "context_transforms")
_SAMPLED = ("split", "tuples", "user_attributes")
_LISTS = (IMAGE_LISTS, PRODUCT_LISTS)
_IMAGE_FILTERS = ("filters.deleted_users", "filters.images")
_PRODUCT_FILTERS = ("filters.deleted_users", "filters.products")
_RULES = ("filters", "sources.items", "sources.products")  # they read the catalogs' sources too
_LIKE_SOURCES = (*(f"sources.{name}" for name in FOR_IMAGES), "filters.deleted_users")

# In the order in which `run` takes them.
_SPECS = (
    JobSpec(
        "ingest",
        "Read the sources into Delta tables.",
        writes=(*FOR_IMAGES, *FOR_PRODUCTS),
        shares=("rejected",),
        settings=("seed", "ingest", "filters.deleted_users"),
        requires=(*_LIKE_SOURCES, *(f"sources.{name}" for name in FOR_PRODUCTS)),
        nightly_with=("likes", "photos"),
        source_groups=(FOR_IMAGES, FOR_PRODUCTS),
    ),
    JobSpec(
        "features",
        "Fit and apply the place, topic and visual contexts.",
        reads=("items",),
        writes=_FEATURES,
        shares=("image_features",),
        settings=("seed", "features"),
        opens_images_of="items",
        nightly_with=("likes",),
    ),
    JobSpec(
        "sample",
        "Hold likes out, and draw the training tuples.",
        reads=FOR_IMAGES,
        writes=_SAMPLED,
        settings=("seed", "sample", "train.recipe", "train.recency"),
        nightly_with=("likes",),
    ),
    JobSpec(
        "train",
        "Train a model, and register it as the champion.",
        reads=("items", *_FEATURES, *_SAMPLED),
        writes=(IMAGE_MODEL,),
        settings=("seed", "train", "mlflow"),
        requires=(*_IMAGE_FILTERS, "train.reader"),
        nightly_with=("likes",),
    ),
    JobSpec(
        "recommend",
        "Write every user's top images.",
        reads=(*FOR_IMAGES, IMAGE_MODEL),
        writes=(IMAGE_LISTS,),
        shares=("new_items", "image_features"),
        settings=("recommend", *_IMAGE_FILTERS, "sources.items"),
        requires=(*_IMAGE_FILTERS, "recommend.users"),
        nightly_with=("likes",),
    ),
    JobSpec(
        "products",
        "Write every user's top products, from their own photos.",
        reads=FOR_PRODUCTS,
        writes=(PRODUCT_LISTS, WITHHELD_PRODUCTS, PRODUCT_MODEL),
        shares=("image_features",),
        settings=(
            *("seed", "products", "recommend.k", "features.images", "mlflow"),
            *(*_PRODUCT_FILTERS, "sources.products"),
        ),
        requires=(*_PRODUCT_FILTERS, "products.text_model"),
        opens_images_of="photos",
        nightly_with=("photos",),
    ),
    JobSpec(
        "withdraw",
        "Take whatever the filters forbid out of every list and the registered models.",
        writes=(EVERYTHING,),
        settings=(*_RULES, "recommend.table", "gates.max_drop", "mlflow"),
        nightly_with=("likes", "photos"),
    ),
    JobSpec(
        "evaluate",
        "Score the champion on held-out likes, and the product lists on judgements.",
        reads=(*_LISTS, *MODELS),
        settings=("evaluate", "sources.judgements"),
        requires=("sources.judgements",),
        nightly_with=("likes", "judgements"),
    ),
    JobSpec(
        "report",
        "Write one HTML page on the lists, their quality and the data.",
        reads=("items", *_LISTS, *MODELS),
        writes=(REPORT,),
        settings=(*_RULES, "evaluate.max_users"),
        nightly_with=("likes", "photos"),
    ),
    JobSpec(
        "similar",
        "Write each item's nearest items.",
        reads=("likes", "items", IMAGE_MODEL),
        writes=(SIMILAR_ITEMS,),
        shares=("new_items", "image_features"),
        requires=_IMAGE_FILTERS,
    ),
    JobSpec("export", "Write the lists as files, with one row for each user.", reads=_LISTS),
    JobSpec("show", "Print one user's lists, and the reasons.", reads=(*_LISTS, *MODELS)),
    JobSpec(
        "rollback",
        "Go back to the last champion, and to its lists.",
        writes=(*_LISTS, *MODELS),
        requires=("filters",),
    ),
    JobSpec(
        "clean",
        "Delete old table files, checkpoints and model versions, and erase deleted users.",
        writes=(EVERYTHING,),
    ),
    JobSpec(
        "compare",
        "Score us, MLlib ALS and your own lists on the same later likes.",
        requires=(*_LIKE_SOURCES, "train.reader", "compare.lists"),
        is_study=True,
    ),
    JobSpec(
        "tune",
        "Search the recipe's settings, and write a config with the best.",
        requires=(*_LIKE_SOURCES, "train.reader", "tune"),
        is_study=True,
    ),
    JobSpec(
        "experiment",
        "Rerun the NPR paper's experiments on your data.",
        requires=(*_LIKE_SOURCES, "train.reader"),
        is_study=True,
    ),
)

JOBS = {spec.name: spec for spec in _SPECS}
STUDIES = sorted(spec.name for spec in _SPECS if spec.is_study)
WRITTEN_BY = {"runs": "run"} | {
    table: spec.name
    for spec in reversed(_SPECS)
    for table in spec.writes + spec.shares
    if not table.startswith("@")
}
"""The first job that writes each table."""
