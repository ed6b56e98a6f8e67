"""Retention and erasure: of tables' replaced files, checkpoints, model versions and runs."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mlflow import MlflowException
from mlflow.entities import RunInfo

from npr_spark.config.checks import STUDIES
from npr_spark.core.studies.findings import Finding
from npr_spark.core.versions.manifest import HELD_OUT
from npr_spark.errors import BusyError, NprSparkError, UnfinishedError
from npr_spark.filters.rules import IMAGES, PRODUCTS, Catalog
from npr_spark.jobs import leftovers, stored_reports
from npr_spark.jobs.erasure import ERASED_TAG, Erasure
from npr_spark.jobs.served_models import kept_versions
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage import delta_log, files, staging
from npr_spark.storage.checkpoint_files import checkpoint_files
from npr_spark.storage.commits import FORMAT, OLDEST_FORMAT, Commit
from npr_spark.storage.locks import can_lock, only_writer
from npr_spark.storage.mlflow_runs import MODEL, Run
from npr_spark.storage.vacuum import vacuum
from npr_spark.storage.warehouse import USUAL_LOG_RETENTION, Table, age_of_files

EMPTIED_TAG, SCRUBBED_TAG = "npr_spark_emptied", "npr_spark_scrubbed"
PERSONAL_ARTIFACTS = (MODEL, HELD_OUT, stored_reports.PAGE)
LONGEST_RUN = timedelta(days=1)  # where there are no locks to tell a live run from a killed one

log = logging.getLogger(__name__)


def clean(workspace: Workspace, dry_run: bool = False) -> list[Finding]:
    """Delete what is past its retention, and erase deleted users from what stays.

    Returns what went, and what still holds a deleted user. Raises if anything could not go.
    """
    with ExitStack() as locks:
        job = _Cleaning(workspace, dry_run, _idle_studies(workspace, locks))
        job.clean_all()
    tables = [
        Finding("Would delete" if dry_run else "Deleted", ["from", "what"], job.deleted),
        Finding("Still holding deleted users", ["where", "what", "until"], job.holding),
        Finding("Could not delete", ["from", "why"], job.failed),
    ]
    findings = [finding for finding in tables if finding.rows]
    if job.failed:
        raise UnfinishedError(f"{job.failed[0][0]}: {job.failed[0][1]}", findings)
    if not job.deleted:
        log.info("there is nothing to delete")
    if job.erasure and not (job.holding or dry_run):
        log.info("nothing holds a deleted user any more")
    return findings


def _idle_studies(workspace: Workspace, locks: ExitStack) -> bool:
    """Take the studies' locks. Returns whether that shows that none of them is running."""
    try:
        for study in sorted(STUDIES):
            locks.enter_context(only_writer(workspace.config.home_folder(), study))
    except BusyError:
        return False
    return can_lock(workspace.config.home_folder())


@dataclass
class _Cleaning:
    workspace: Workspace
    dry_run: bool
    nothing_runs: bool
    erasure: Erasure | None = None
    deleted: list[list[str]] = field(default_factory=list)
    holding: list[list[str]] = field(default_factory=list)
    failed: list[list[str]] = field(default_factory=list)

    @property
    def retention(self) -> timedelta:
        return self.workspace.config.clean.retention()

    @property
    def work_retention(self) -> timedelta:
        """For what a study or a training may still be using."""
        return self.retention if self.nothing_runs else max(self.retention, LONGEST_RUN)

    def clean_all(self) -> None:
        workspace = self.workspace
        with self.step("filters.deleted_users"):
            users = workspace.deleted_users()
            self.erasure = None if users is None or users.isEmpty() else Erasure(users)
        self.runs([run for catalog in (IMAGES, PRODUCTS) for run in self.versions(catalog)])
        if self.erasure:
            self.erase_files(self.erasure)
        for name in workspace.warehouse.names():
            with self.step(name):
                self.table(workspace.warehouse.read(name))
        for study in sorted(STUDIES):
            with self.step(study):
                self.study(study)
        with self.step("checkpoints"):
            self.checkpoints(workspace.warehouse.folder)

    @contextmanager
    def step(self, subject: str) -> Iterator[None]:
        """Go on past a store that refuses. The next `clean` tries it again."""
        try:
            yield
        except (NprSparkError, MlflowException, OSError, ValueError) as error:
            self.failed.append([subject, str(error)])

    def hold(self, where: str, what: str, until: datetime | str) -> None:
        if isinstance(until, datetime):
            until = f"a clean after {until + timedelta(minutes=1):%Y-%m-%d %H:%M} UTC"  # rounded up
        self.holding.append([where, what, until])

    def versions(self, catalog: Catalog) -> list[Run]:
        """Delete a model's old versions. Returns their runs."""
        registry, name = self.workspace.registry, self.workspace.model_name(catalog)
        freed = []
        for version in kept_versions(self.workspace, catalog)[1]:
            with self.step(f"{name}, version {version.number}"):
                if not self.dry_run:
                    registry.delete(name, version)
                    freed.append(version.run)
                self.deleted.append([name, f"version {version.number}"])
        return freed

    def runs(self, freed: list[Run]) -> None:
        """Delete the models of runs that no version needs, and erase users from the others."""
        registry = self.workspace.registry
        records = {record.info.run_id: record for record in registry.own_runs()}
        for catalog in (IMAGES, PRODUCTS):  # which may have been made in an earlier experiment
            for run in [*freed, *(x.run for x in kept_versions(self.workspace, catalog)[0])]:
                records.setdefault(run.id, registry.client.get_run(run.id))
        for record in records.values():
            if EMPTIED_TAG not in record.data.tags:
                run = Run(registry.client.tracking_uri, record.info.run_id)
                with self.step(label := f"run {run.id[:8]} ({record.info.run_name})"):
                    self.run(run, record.info, label, run in freed)
        for catalog in (IMAGES, PRODUCTS) if self.erasure else ():
            self.registry_copies(catalog)

    def run(self, run: Run, info: RunInfo, label: str, is_freed: bool) -> None:
        """A run keeps its parameters, its metrics and a study's page."""
        registry = self.workspace.registry
        last_seen = datetime.fromtimestamp((info.end_time or info.start_time) / 1000, UTC)
        kept_until = last_seen + (self.retention if info.end_time else self.work_retention)
        is_due = is_freed or kept_until <= datetime.now(UTC)
        if is_due and not registry.is_registered(run.id):
            found = [path for path in run.artifacts() if path in PERSONAL_ARTIFACTS]
            if not self.dry_run:
                run.delete_artifacts(found)
                run.set_tag(EMPTIED_TAG, "true")
            self.deleted += [[label, ", ".join(found)]] if found else []
        elif self.erasure and not (info.end_time or self.nothing_runs or is_due):
            self.hold(label, "it may still be running", kept_until)
        elif self.erasure:
            count = self.erasure.from_run(run, self.dry_run)
            if count and not self.dry_run:
                run.set_tag(SCRUBBED_TAG, "true")
                for name in (registry.image_model, registry.product_model):
                    registry.republish_aliased(name, run)
            if not self.dry_run:
                run.set_tag(ERASED_TAG, self.erasure.key)
            self.deleted += [[label, f"deleted users' rows in {count:,} files"]] if count else []

    def registry_copies(self, catalog: Catalog) -> None:
        """Name the versions whose files the registry copied before users were erased from them."""
        registry, name = self.workspace.registry, self.workspace.model_name(catalog)
        in_use = registry.in_use(name)
        for version in registry.own_versions(name):
            is_stale = version.number not in in_use and version.run.tag(SCRUBBED_TAG)
            if is_stale and registry.keeps_a_copy(name, version):
                what = f"the registry's copy of version {version.number}"
                self.hold(name, what, "it is past clean.keep_versions")

    def erase_files(self, erasure: Erasure) -> None:
        workspace, own_exports = self.workspace, f"{self.workspace.warehouse.folder}/_export"
        with self.step("the report"):
            shows_them = stored_reports.showing_users(erasure.id_set)
            if stored_reports.withdraw_from_warehouse(workspace, shows_them, self.dry_run):
                self.deleted.append(["the report", "its page, which showed a deleted user"])
        with self.step("exports"):
            for export in erasure.from_exports(own_exports, self.dry_run):
                self.deleted.append([export, "deleted users' rows"])
        if (theirs := workspace.config.export.path) and theirs != own_exports:
            try:
                for export in erasure.from_exports(theirs, dry_run=True):
                    self.hold("export.path", export, "you delete it")
            except OSError:
                self.hold("export.path", "whatever is there", "you delete it")
        if not self.dry_run:
            with self.step("the working tables"):
                for name, count in leftovers.remove(workspace, erasure.users).items():
                    self.deleted.append([name, f"{count:,} rows of deleted users or photos"])

    def table(self, table: Table) -> None:
        warehouse, name = self.workspace.warehouse, table.name
        commits = warehouse.commits(name)
        replaced = self.erasure.last_replaced(table, commits) if self.erasure else None
        is_in_rows = self.erasure is not None and self.erasure.is_in(table)
        copy, key = warehouse.staging_place(table)
        if staging.is_outdated(copy, key):
            if not self.dry_run:
                files.delete_folder(copy)
            self.deleted.append([name, "an outdated copy for training"])
        if not self.dry_run:
            warehouse.upgrade(name)
        count, has_more = vacuum(warehouse, name, self.kept_for(name, replaced), self.dry_run)
        if count:
            self.deleted.append([name, f"{count:,} replaced files"])
        if is_in_rows:
            self.hold(name, "its present rows", "a good run, and a clean keep_days after it")
        elif replaced and has_more and replaced + self.retention > datetime.now(UTC):
            self.hold(name, "its earlier versions may", replaced + self.retention)
        elif self.erasure and "user_id" in table.rows.columns:
            self.table_log(name, commits, self.erasure)

    def kept_for(self, name: str, last_with_deleted_users: datetime | None) -> timedelta:
        """Return a table's retention. The lists to roll back to stay, if no erasure needs them."""
        workspace, registry = self.workspace, self.workspace.registry
        for catalog in (each for each in (IMAGES, PRODUCTS) if each.lists == name):
            champion = registry.find_champion(model := workspace.model_name(catalog))
            target = champion and registry.replaced_by(model, champion)
            commit = target and workspace.warehouse.commit_with(
                name, {"model_version": target.number}
            )
            longer = max(self.retention, age_of_files(commit)) if commit else self.retention
            if not last_with_deleted_users or last_with_deleted_users + longer < datetime.now(UTC):
                return longer
        return self.retention

    def table_log(self, name: str, commits: list[Commit], erasure: Erasure) -> None:
        warehouse = self.workspace.warehouse
        found = delta_log.names_any(warehouse, name, list(erasure.id_set))
        if found:
            if not self.dry_run:
                delta_log.drop_history(warehouse, name)
            self.deleted.append([name, "its history, which named a deleted user"])
        elif found is None and any(c.notes and c.notes[FORMAT] == OLDEST_FORMAT for c in commits):
            self.hold(name, "its log may", f"Delta drops it, in {USUAL_LOG_RETENTION.days} days")

    def study(self, study: str) -> None:
        """Drop a study's working tables, which its next run makes anew. Its pages stay."""
        side = self.workspace.warehouse.aside(study)
        for name in side.names():
            kept_until = side.commits(name)[0].time + self.work_retention
            if kept_until <= datetime.now(UTC):
                if not self.dry_run:
                    files.delete_folder(side.staging_place(side.read(name))[0])
                    side.home.drop(side.spark, name)
                self.deleted.append([study, f"its {name} table"])
            elif self.erasure and name in ("likes", "items", "users", "rejected", "split"):
                self.hold(study, f"its {name} table may", kept_until)
        self.checkpoints(side.folder)

    def checkpoints(self, folder: str) -> None:
        for file in checkpoint_files(folder, older_than=self.work_retention):
            if not self.dry_run:
                files.delete(file)
            self.deleted.append(["checkpoints", file.rpartition("/")[2]])
