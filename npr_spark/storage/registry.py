"""A warehouse's MLflow runs and registered models. It has a client of its own, and no globals."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run as RunRecord
from mlflow.entities import ViewType
from mlflow.entities.model_registry import ModelVersion

from npr_spark.config import Config
from npr_spark.config.schema import DATABASE, sqlite_uri
from npr_spark.environment import is_volume
from npr_spark.errors import ConfigError, DataError
from npr_spark.storage import local_store
from npr_spark.storage.identity import warehouse_id
from npr_spark.storage.mlflow_runs import MODEL, Run

CHAMPION = "champion"
REPLACED_TAG = "npr_spark_replaced"
KEY_TAG = "npr_spark_key"
OWNER_TAG = "npr_spark_warehouse"
NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Version:
    """A registered model's version, and the run that made it."""

    number: int
    run: Run


class Registry:
    """A warehouse's runs and registered models. It changes and deletes only what that made.

    `recorded_versions` returns the versions that the warehouse's tables say it made, for the
    setting `image_model` or `product_model`. Runs of release 0.4 carry no id.
    """

    def __init__(
        self, config: Config, recorded_versions: Callable[[str], Collection[int]] = lambda _: ()
    ) -> None:
        self.settings, self.recorded_versions = config.mlflow, recorded_versions
        self.owner, self.experiment = warehouse_id(config), config.mlflow.experiment
        uri, folder = config.tracking_uri(), config.mlflow_folder()
        self.own_artifacts = (folder / "artifacts").as_uri() if folder else None
        self.artifact_root: str | None = None
        self.is_private = False  # whether the store lies in the warehouse, and travels with it
        # Without a server, MLflow would put artifacts wherever the job happens to be started.
        if folder and uri.startswith("sqlite:///"):
            database = Path(unquote(uri.removeprefix("sqlite:///").partition("?")[0])).resolve()
            folder.mkdir(parents=True, exist_ok=True)
            self.artifact_root = self.own_artifacts
            self.is_private = database == (folder / DATABASE).resolve()
            if self.is_private and not database.exists():
                local_store.create_whole(database)
            elif database.exists() and (folder / "artifacts").is_dir():
                MlflowClient(sqlite_uri(database))  # which makes the tables that it lacks
                local_store.relocate(database, folder / "artifacts", self.is_private)
        if uri.startswith("databricks"):
            self.experiment = str(PurePosixPath("/Shared", self.experiment))
            if is_volume(config.folder()):  # which executors read with no credentials for MLflow
                self.artifact_root = f"dbfs:{config.folder()}/_mlflow/artifacts"
        self.client = MlflowClient(uri, config.mlflow.registry_uri)

    @cached_property
    def image_model(self) -> str:
        """The registered name of this warehouse's image model."""
        return self._model_name("image_model")

    @cached_property
    def product_model(self) -> str:
        """The registered name of this warehouse's product model."""
        return self._model_name("product_model")

    @contextmanager
    def run(
        self, name: str, *, parent: Run | None = None, key: str | None = None, resume: bool = True
    ) -> Iterator[Run]:
        """Yield a new run. An earlier one with this `key` is resumed, or else marked as killed."""
        earlier = self._keyed(key) if key else []
        if earlier and resume:
            self.client.update_run(run_id := earlier[0].info.run_id, "RUNNING")
        else:
            for stopped in earlier:
                self.client.set_terminated(stopped.info.run_id, "KILLED")
            tags = {OWNER_TAG: self.owner, KEY_TAG: key, "mlflow.parentRunId": parent and parent.id}
            given = {tag: value for tag, value in tags.items() if value}
            run_id = self.client.create_run(self._experiment(), None, given, name).info.run_id
        run = Run(self.client.tracking_uri, run_id)
        status = "FAILED"
        try:
            yield run
            status = "FINISHED"
        finally:
            self.client.set_terminated(run.id, status)

    def finished(self, key: str) -> Run | None:
        """Return a finished run that has this key, if there is one."""
        done = (run.info.run_id for run in self._keyed(key) if run.info.status == "FINISHED")
        return next((Run(self.client.tracking_uri, run_id) for run_id in done), None)

    def own_runs(self) -> list[RunRecord]:
        """Return all of this warehouse's runs, those in MLflow's bin too."""
        return list(filter(self._owns, self._all_runs()))

    def unclaimed_runs(self) -> list[Run]:
        """Return the runs that release 0.4 left in a shared store, which may be any warehouse's."""
        found = (run for run in self._all_runs() if _is_of_release_0_4(run) and not self._owns(run))
        return [Run(self.client.tracking_uri, run.info.run_id, is_ours=False) for run in found]

    def require_own(self, name: str) -> None:
        """Refuse a registered model that another warehouse made."""
        if not self._is_ours_or_free(name):
            raise ConfigError(
                f"the registered model {name} belongs to another warehouse. Set "
                "mlflow.image_model and mlflow.product_model to names of this one's own."
            )

    def register(self, name: str, run: Run) -> Version:
        """Make a run's model the next version of a registered model."""
        self.require_own(name)
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
                raise
        return self._new_version(name, run, replaced="0")

    def set_champion(self, name: str, version: Version) -> None:
        """Move the alias to a version, which remembers the champion that it replaces."""
        self.require_own(name)
        if last := self.find_champion(name):
            self.client.set_model_version_tag(name, str(version.number), REPLACED_TAG, last.number)
        self.reinstate(name, version)

    def reinstate(self, name: str, version: Version) -> None:
        """Move the alias back to an earlier champion."""
        self.client.set_registered_model_alias(name, CHAMPION, str(version.number))

    def keeps_a_copy(self, name: str, version: Version) -> bool:
        """Return whether the registry serves a copy of the run's files, as Unity Catalog does."""
        served = self.client.get_model_version_download_uri(name, str(version.number))
        return served != version.run.files(MODEL).uri

    def republish(self, name: str, version: Version) -> Version:
        """Return a version that serves the run's files as they are now.

        A registry's own copy cannot be changed, so there it is a new one, which takes the aliases.
        """
        if not self.keeps_a_copy(name, version):
            return version
        tags = self.client.get_model_version(name, str(version.number)).tags
        new = self._new_version(name, version.run, tags.get(REPLACED_TAG, "0"))
        for alias, number in self.aliases(name).items():
            if number == version.number:
                self.client.set_registered_model_alias(name, alias, str(new.number))
        return new

    def republish_aliased(self, name: str, run: Run) -> None:
        """Have each alias of a run's model serve its files as they are now."""
        for number in set(self.aliases(name).values()):
            if (version := self._find(name, number)) and version.run.id == run.id:
                self.republish(name, version)

    def version(self, name: str, number: int) -> Version:
        """Return a version by its number."""
        return self.resolve(name, number)

    def replaced_by(self, name: str, version: Version) -> Version | None:
        """Return the champion before a version, unless that is deleted or another warehouse's."""
        tags = self.client.get_model_version(name, str(version.number)).tags
        earlier = self._find(name, number) if (number := int(tags.get(REPLACED_TAG, 0))) else None
        return earlier if earlier and earlier.run.is_ours else None

    def resolve(self, name: str, wanted: int | str) -> Version:
        """Return a version by its number or alias. Another warehouse's has to be asked for."""
        spelled = f"{name}{'/' if isinstance(wanted, int) else '@'}{wanted}"
        if not (version := self._find(name, wanted)):
            raise DataError(f"the registry has no {spelled}. Run train first.")
        named = [getattr(self.settings, setting) for setting in self.settings.model_fields_set]
        if not version.run.is_ours and name not in named:
            raise DataError(f"another warehouse made {spelled}. To use it, name it under `mlflow`.")
        return version

    def champion(self, name: str) -> Version:
        """Return the champion, or raise if there is none."""
        return self.resolve(name, CHAMPION)

    def find_champion(self, name: str) -> Version | None:
        """Return the champion, or None."""
        return self._find(name, CHAMPION)

    def aliases(self, name: str) -> dict[str, int]:
        """Return the version that each alias names."""
        model = _if_found(lambda: self.client.get_registered_model(name))
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def latest_run_id(self, name: str) -> str | None:
        """Return the id of the run that made a model's latest version, if it has any."""
        return next((version.run_id for version in self._model_versions(name)), None)

    def in_use(self, name: str) -> set[int]:
        """Return the versions that have an alias, or the stage Staging or Production."""
        versions = self._model_versions(name)
        staged = {int(x.version) for x in versions if x.current_stage in ("Staging", "Production")}
        return staged | set(self.aliases(name).values())

    def own_versions(self, name: str) -> list[Version]:
        """Return the versions that this warehouse's runs made, the latest first."""
        found = ((each, self._version(each)) for each in self._model_versions(name))
        return [
            version
            for each, version in found
            if version.run.is_ours and each.source == version.run.files(MODEL).uri
        ]

    def names_using(self, run: Run) -> set[str]:
        """Return the registered models that have a version made from this run."""
        try:
            found = list(self.client.search_model_versions(f"run_id = '{run.id}'"))
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            # Unity Catalog searches by name alone, and keeps copies of other models' files.
            found = self._model_versions(self.image_model) + self._model_versions(
                self.product_model
            )
        return {each.name for each in found if each.run_id == run.id}

    def delete(self, name: str, version: Version) -> None:
        """Take a version out of the registry. Its run's files stay."""
        self.client.delete_model_version(name, str(version.number))

    def _model_name(self, setting: str) -> str:
        name, is_default = (
            getattr(self.settings, setting),
            setting not in self.settings.model_fields_set,
        )
        suffixed = self._suffixed(name)
        if is_default and self._model_versions(suffixed):
            return suffixed
        self._adopt(name, setting)
        if not is_default or self._is_ours_or_free(name):
            return name
        log.warning("another warehouse has the model %s, so this one's is %s", name, suffixed)
        return suffixed

    def _suffixed(self, name: str) -> str:
        return f"{name}-{self.owner[:8]}"

    def _adopt(self, name: str, setting: str) -> None:
        """Put our id on the runs of release 0.4 that this warehouse made in a shared store."""
        champion = self.find_champion(name)
        if self.is_private or not champion or champion.run.tag(OWNER_TAG):
            return
        # The champion comes last, so that an interrupted adoption is taken up again.
        for number in sorted(self.recorded_versions(setting), key=champion.number.__eq__):
            run = version.run if (version := self._find(name, number)) else None
            if run and not run.tag(OWNER_TAG) and not self._is_elsewhere(run.files(MODEL).uri):
                run.set_tag(OWNER_TAG, self.owner)

    def _is_ours_or_free(self, name: str) -> bool:
        if champion := self.find_champion(name):
            return champion.run.is_ours
        return not self._model_versions(name) or bool(self.own_versions(name))

    def _owns(self, run: RunRecord) -> bool:
        if self._is_elsewhere(uri := run.info.artifact_uri):
            return False
        is_here = self.is_private and local_store.root_of(uri) == self.own_artifacts
        owner = run.data.tags.get(OWNER_TAG)
        return owner == self.owner or (is_here and (owner is not None or _is_of_release_0_4(run)))

    def _is_elsewhere(self, artifact_uri: str) -> bool:
        """Return whether artifacts lie in another warehouse's folder."""
        return local_store.root_of(artifact_uri) not in (None, self.own_artifacts)

    def _all_runs(self) -> Iterator[RunRecord]:
        search = partial(self.client.search_runs, [self._experiment()], run_view_type=ViewType.ALL)
        return _all_pages(search)

    def _keyed(self, key: str) -> list[RunRecord]:
        found = self.client.search_runs([self._experiment()], f"tags.{KEY_TAG} = '{key}'")
        return list(filter(self._owns, found))

    def _experiment(self) -> str:
        """Return the id of our experiment, whose files must not go to another warehouse."""
        for name in (self.experiment, self._suffixed(self.experiment)):
            if not (found := self.client.get_experiment_by_name(name)):
                return self.client.create_experiment(name, self.artifact_root)
            if not self._is_elsewhere(found.artifact_location):
                return found.experiment_id
        raise ConfigError(f"{name} keeps its files in another warehouse. Set mlflow.experiment.")

    def _new_version(self, name: str, run: Run, replaced: str) -> Version:
        source, tags = run.files(MODEL).uri, {REPLACED_TAG: replaced}
        return Version(
            int(self.client.create_model_version(name, source, run.id, tags).version), run
        )

    def _model_versions(self, name: str) -> list[ModelVersion]:
        search = partial(self.client.search_model_versions, f"name = {name!r}")
        found = _if_found(lambda: list(_all_pages(search))) or []
        return sorted(found, key=lambda each: -int(each.version))

    def _find(self, name: str, wanted: int | str) -> Version | None:
        if isinstance(wanted, int):
            found = _if_found(lambda: self.client.get_model_version(name, str(wanted)))
        else:
            found = _if_found(lambda: self.client.get_model_version_by_alias(name, wanted))
        return self._version(found) if found else None

    def _version(self, found: ModelVersion) -> Version:
        record = _if_found(lambda: self.client.get_run(str(found.run_id)))
        is_ours = record is not None and self._owns(record)
        return Version(
            int(found.version), Run(self.client.tracking_uri, str(found.run_id), is_ours)
        )


def _is_of_release_0_4(run: RunRecord) -> bool:
    """Return whether npr-spark made a run that carries no warehouse's id."""
    is_named_so = bool(
        re.fullmatch(r"products|(train|compare|tune)-[a-z]+", str(run.info.run_name))
    )
    return OWNER_TAG not in run.data.tags and (is_named_so or KEY_TAG in run.data.tags)


def _if_found(look_up: Callable[[], Any]) -> Any:
    try:
        return look_up()
    except MlflowException as error:
        if error.error_code not in NOT_FOUND:
            raise
        return None


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))
