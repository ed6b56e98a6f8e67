"""One key decides whether a job may be skipped: a hash of its settings and its tables' keys.

After a job has run, its key is kept in a property of the `runs` table. The job is fresh for as
long as the key comes out the same.
"""

from importlib import metadata
from typing import NewType

from pyspark.sql import functions as F

from npr_spark.ids import key_of
from npr_spark.job_specs import EVERYTHING, IMAGE_MODEL, MODELS, REPORT, JobSpec
from npr_spark.publishing import runs
from npr_spark.publishing.stored_reports import WAREHOUSE_PAGE
from npr_spark.storage import files
from npr_spark.storage.source_keys import settings_key
from npr_spark.tables import IMAGE_LISTS
from npr_spark.workspace import Workspace

JobKey = NewType("JobKey", str)
LISTED_ON_THE_DRIVER = 100_000  # local image files; Spark would take longer to start


class Freshness:
    """A job's key. Make it before the job, so that a file that changes meanwhile counts as changed.

    `variant` tells apart two ways of running one job, neither of which stands in for the other.
    """

    def __init__(self, workspace: Workspace, spec: JobSpec, variant: str = "") -> None:
        self.workspace, self.spec = workspace, spec
        self._property = f"npr_spark.job.{spec.name}"
        settings = settings_key(workspace.config, spec.settings)
        self._outside = [metadata.version("npr-spark"), variant, settings, self._image_files()]

    def key(self) -> JobKey:
        """Return the key, with the tables and the models as they are now."""
        inputs = list(map(self._input, self.spec.reads))
        outputs = list(map(self._output, self.spec.writes))
        return JobKey(key_of([self._outside, inputs, outputs]))

    def is_fresh(self) -> bool:
        """Return whether the job last ran with this very key."""
        warehouse = self.workspace.warehouse
        if not warehouse.state(runs.TABLE):
            return False
        stored = warehouse.properties(runs.TABLE).get(self._property)
        return stored is not None and stored == self.key()

    def record(self) -> None:
        """Store the key of a job that has just succeeded."""
        warehouse = self.workspace.warehouse
        if not warehouse.state(runs.TABLE):
            warehouse.write(runs.TABLE, runs.SCHEMA.empty_table())
        warehouse.set_properties(runs.TABLE, {self._property: self.key()})

    def _input(self, name: str) -> object:
        if name not in MODELS:
            return self._table(name, every_change=True)
        registry, model = self.workspace.registry, self._model_name(name)
        return model, registry.aliases(model), registry.latest_run_id(model)

    def _output(self, name: str) -> object:
        workspace = self.workspace
        if name in MODELS:  # not which one: after a rollback, the job would only make it again
            return bool(workspace.registry.find_champion(self._model_name(name)))
        if name == REPORT:
            return files.fingerprint(f"{workspace.warehouse.folder}/{WAREHOUSE_PAGE}")
        if name == EVERYTHING:
            tables = workspace.warehouse.names(besides=[runs.TABLE])
            return [*map(self._input, [*tables, *MODELS]), self._output(REPORT)]
        table = workspace.config.recommend.table if name == IMAGE_LISTS else name
        return self._table(table, every_change=False)

    def _table(self, name: str, *, every_change: bool) -> object:
        """Return a table's key. Without `every_change`, a rollback leaves it the same."""
        warehouse = self.workspace.warehouse
        if not (warehouse.has(name) and (state := warehouse.state(name))):
            return None
        return state.metadata.key, state.data_version if every_change or state.edited else None

    def _model_name(self, model: str) -> str:
        registry = self.workspace.registry
        return registry.image_model if model == IMAGE_MODEL else registry.product_model

    def _image_files(self) -> object:
        """Return a hash of the sizes and times of the image files that the job reads."""
        if not self.spec.opens_images_of:
            return None
        table = self.workspace.warehouse.find(self.spec.opens_images_of)
        if not table or "image" not in table.columns or "visual" in table.columns:
            return None
        if table.count() <= LISTED_ON_THE_DRIVER:
            paths = sorted(table.to_arrow(["image"])["image"].drop_null().to_pylist())
            if all(path.startswith("/") for path in paths):
                return key_of(list(map(files.fingerprint, paths)))
        from npr_spark.image_cache.extraction import files_of  # it imports the image libraries

        found = files_of(table.rows, files.fingerprint)
        return found.agg(F.bit_xor(F.xxhash64(*found.columns))).collect()
