"""Telling that `run` may skip a job: all that it reads and writes is as it last left them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from uuid import uuid4

from pyspark.sql import functions as F

from npr_spark.config.checks import INGESTED
from npr_spark.features.contexts import reads_image_files
from npr_spark.image_cache.extraction import files_of
from npr_spark.keys import key_of
from npr_spark.storage import files
from npr_spark.storage.source_keys import source_key, sql_key
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
from npr_spark.workspace import Workspace


@dataclass(frozen=True)
class Concerns:
    sections: Sequence[str]
    tables: Sequence[str]


SAMPLED = ("split", "tuples", "user_attributes")
JOBS = {
    "ingest": Concerns(["seed", "sources", "ingest"], INGESTED),
    "features": Concerns(["seed", "features"], ["items", "item_features", "context_transforms"]),
    "sample": Concerns(["seed", "sample"], ["likes", "items", *SAMPLED]),
    "train": Concerns(["seed", "train", "mlflow"], ["item_features", *SAMPLED]),
    "recommend": Concerns(["recommend", "filters"], ["likes", "items", IMAGE_LISTS]),
    "products": Concerns(
        ["seed", "products", "recommend", "features", "filters", "mlflow"],
        ["photos", "products", "taxonomy", "brands"],
    ),
    "evaluate": Concerns(["evaluate"], [IMAGE_LISTS, PRODUCT_LISTS]),
    "report": Concerns(["filters"], ["items", IMAGE_LISTS, PRODUCT_LISTS]),
}


class Freshness:
    """Made before the job, so that a file that changes while it runs counts as changed."""

    def __init__(self, workspace: Workspace, job: str) -> None:
        self.workspace, self.job, self.file = workspace, job, f"_run/{job}"
        settings = workspace.config.model_dump(mode="json", include=set(JOBS[job].sections))
        self.outside = key_of([metadata.version("npr-spark"), settings, *self._outside()])

    def is_current(self) -> bool:
        recorded = files.content(f"{self.workspace.warehouse.folder}/{self.file}")
        return recorded is not None and recorded == self._state().encode()

    def note_done(self) -> None:
        state = self._state()
        # In a store that only Spark reaches, nothing is skipped.
        with suppress(OSError, ValueError):
            self.workspace.warehouse.save(self.file, state)

    def _state(self) -> str:
        workspace, warehouse = self.workspace, self.workspace.warehouse
        # The version moves when any writer changes the rows, and the notes when a table is remade.
        tables = map(warehouse.state, JOBS[self.job].tables)
        state: list[object] = [self.outside, *(x and (x.notes, x.data_version) for x in tables)]
        # After a rollback, the same inputs would only make the same model again.
        if self.job == "train":
            state.append(bool(workspace.registry.find_champion(workspace.registry.image_model)))
        if self.job == "products":
            state.append(bool(workspace.registry.find_champion(workspace.registry.product_model)))
            lists = warehouse.state(PRODUCT_LISTS)
            state.append(lists and (lists.data_version if lists.edited else "as we left it"))
        if self.job == "recommend":
            wanted = workspace.config.recommend.model
            state.append(workspace.registry.resolve(workspace.registry.image_model, wanted).run.id)
        return key_of(state)

    def _outside(self) -> Iterator[object]:
        config, sources = self.workspace.config, self.workspace.config.sources
        if self.job == "ingest":
            yield from map(source_key, sources.given(INGESTED).values())
            yield config.filters.deleted_users and source_key(config.filters.deleted_users)
        if self.job == "sample":
            yield config.train.needs_negatives(), config.train.recency
        if self.job == "evaluate":
            yield from map(source_key, sources.given(["judgements"]).values())
        if self.job in ("recommend", "products", "report"):
            yield from map(source_key, config.filters.sources().values())
            yield sql_key(config.filters.images.eligible, config.filters.products.eligible)
        if self.job == "recommend" and config.recommend.table != IMAGE_LISTS:
            yield uuid4().hex
        if name := {"features": "items", "products": "photos"}.get(self.job):
            rows = self.workspace.warehouse.read(name).rows
            if reads_image_files(rows.columns):
                found = files_of(rows, files.fingerprint)
                yield found.agg(F.bit_xor(F.xxhash64(*found.columns))).collect()
