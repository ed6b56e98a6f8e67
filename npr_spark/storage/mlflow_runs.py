"""One MLflow run: its parameters, metrics and artifacts."""

import tempfile
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param
from mlflow.models import ModelSignature
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.uri import add_databricks_profile_info_to_artifact_uri

from npr_spark.errors import SetupError
from npr_spark.storage import files
from npr_spark.storage.model_files import ModelFiles

PACKAGE = Path(__file__).parents[1]
MODEL = "model"
DATA = "npr"  # the folder of our own files, inside MLflow's `data`
MODEL_DATA = f"{MODEL}/data/{DATA}"


@dataclass(frozen=True)
class Run:
    """An MLflow run, which can be sent to a worker."""

    tracking_uri: str
    id: str
    is_ours: bool = True
    """False for another warehouse's run, to which no metric or page is added."""

    @property
    def client(self) -> MlflowClient:
        return MlflowClient(self.tracking_uri)

    def log_params(self, params: Mapping[str, object]) -> None:
        """Record settings, as text."""
        self.client.log_batch(self.id, params=[Param(k, str(v)) for k, v in params.items()])

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        """Record metrics, unless the run is another warehouse's."""
        now = int(time.time() * 1000)
        if self.is_ours:
            self.client.log_batch(self.id, [Metric(k, v, now, step) for k, v in metrics.items()])

    def epoch_logger(self, stage: str) -> Callable[[dict[str, float]], None]:
        """Return a function that logs each call's metrics as the next step."""
        epochs = count(1)
        return lambda metrics: self.log_metrics(
            {f"{stage}/{name}": value for name, value in metrics.items()}, next(epochs)
        )

    def history(self, metric: str) -> list[float]:
        """Return a metric's values, step by step."""
        steps = self.client.get_metric_history(self.id, metric)
        return [step.value for step in sorted(steps, key=lambda step: step.step)]

    def log_text(self, name: str, text: str) -> None:
        """Store a text as an artifact, unless the run is another warehouse's."""
        if self.is_ours:
            with self.folder() as folder:
                (folder / name).write_text(text, encoding="utf-8")

    def tag(self, name: str) -> str | None:
        """Return a tag's value, or None."""
        return self.client.get_run(self.id).data.tags.get(name)

    def set_tag(self, name: str, value: str) -> None:
        """Tag the run, unless it is in MLflow's bin, where runs take no tags."""
        if self.client.get_run(self.id).info.lifecycle_stage == "active":
            self.client.set_tag(self.id, name, value)

    def artifacts(self, folder: str | None = None) -> list[str]:
        """Return the paths of what lies directly in a folder of the artifacts."""
        return [each.path for each in self._store().list_artifacts(folder)]

    def replace_artifact(self, path: str, file: Path) -> None:
        """Put a file of the same name at `path`, so that a reader gets all of one or the other."""
        folder = path.rpartition("/")[0]
        if here := self.files(path).local_path():  # where MLflow would write over it in place
            files.copy_whole(file, here)
        else:
            self._store().log_artifact(str(file), folder or None)

    def delete_artifacts(self, paths: Collection[str]) -> None:
        """Delete top-level artifacts, or raise. Some stores ignore the request without a word."""
        root = self.client.get_run(self.id).info.artifact_uri
        try:
            for path in paths:
                self._store().delete_artifacts(path)
        except (MlflowException, NotImplementedError, OSError) as error:
            raise SetupError(f"{root} refuses to delete: {error}") from error
        if set(paths).intersection(self.artifacts()):
            raise SetupError(f"{root} ignores requests to delete")

    @contextmanager
    def folder(self, name: str | None = None) -> Iterator[Path]:
        """Yield a scratch folder, whose files then become the artifacts under `name`."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            self._store().log_artifacts(scratch, name)

    def log_pyfunc(self, loader: str, signature: ModelSignature, packages: Sequence[str]) -> None:
        """Make a model, with a copy of our code, of what is stored under MODEL_DATA."""
        with self.folder(MODEL) as model, tempfile.TemporaryDirectory() as scratch:
            data = Path(scratch, DATA)
            data.mkdir()
            # A local version such as `+cu130` names a build that PyPI does not have.
            pins = [f"{name}=={metadata.version(name).partition('+')[0]}" for name in packages]
            # With an example, MLflow would load the whole model again just to try it.
            warnings.filterwarnings("ignore", ".*An input example was not provided")
            mlflow.pyfunc.save_model(
                str(model),
                loader_module=loader,
                data_path=str(data),
                code_paths=[str(PACKAGE)],
                signature=signature,
                pip_requirements=pins,
            )

    def files(self, name: str = MODEL_DATA) -> ModelFiles:
        """Return a folder of the artifacts, by default the registered model's data."""
        root = self.client.get_run(self.id).info.artifact_uri
        return ModelFiles(f"{root}/{name}".rstrip("/"), self.tracking_uri)

    def _store(self) -> ArtifactRepository:
        """Return the store of its artifacts, wherever they are now.

        MLflow's client remembers one for each run id, and a copy of a warehouse has the same ids.
        """
        root = add_databricks_profile_info_to_artifact_uri(self.files("").uri, self.tracking_uri)
        return get_artifact_repository(root, self.tracking_uri)
