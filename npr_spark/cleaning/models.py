"""Cleaning MLflow: old model versions, the files of runs that none needs, and deleted users."""

from datetime import UTC, datetime

from mlflow.entities import RunInfo

from npr_spark.cleaning.erasure import ERASED_TAG, Erasure
from npr_spark.cleaning.outcome import Cleaning
from npr_spark.filters.rules import IMAGES, PRODUCTS, Catalog
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.publishing.stored_reports import PAGE
from npr_spark.storage.mlflow_runs import MODEL, Run
from npr_spark.storage.registry import Version
from npr_spark.workspace import Workspace

EMPTIED_TAG, SCRUBBED_TAG = "npr_spark_emptied", "npr_spark_scrubbed"
PERSONAL_ARTIFACTS = (MODEL, HELD_OUT, PAGE)


def clean_models(job: Cleaning) -> None:
    """Delete old model versions and their files. A run keeps its parameters and metrics."""
    registry, freed = job.workspace.registry, set[str]()
    records = {record.info.run_id: record for record in registry.own_runs()}
    for catalog in (IMAGES, PRODUCTS):
        name = job.workspace.model_name(catalog)
        for version in registry.own_versions(name):  # which may be of an earlier experiment
            records.setdefault(version.run.id, registry.client.get_run(version.run.id))
        for version in _old_versions(job.workspace, catalog):
            with job.step(f"{name}, version {version.number}"):
                if not job.dry_run:
                    registry.delete(name, version)
                    freed.add(version.run.id)
                job.deleted.append([name, f"version {version.number}"])
    for run_id, record in records.items():
        if EMPTIED_TAG not in record.data.tags:
            with job.step(_label(record.info)):
                _clean_run(job, record.info, is_freed=run_id in freed)
    if job.erasure:
        _name_what_is_out_of_reach(job)


def _old_versions(workspace: Workspace, catalog: Catalog) -> list[Version]:
    """Return the versions to delete.

    The latest stay, and whatever has an alias, made the lists, would be rolled back to, or shares
    its files with another model.
    """
    registry, name = workspace.registry, workspace.model_name(catalog)
    keep, champion = registry.in_use(name), registry.find_champion(name)
    if champion and (target := registry.replaced_by(name, champion)):
        keep.add(target.number)
    if lists := workspace.warehouse.state(catalog.lists):
        keep.add(lists.metadata.model_version)
    older = registry.own_versions(name)[workspace.config.clean.keep_versions :]
    return [x for x in older if x.number not in keep and registry.names_using(x.run) == {name}]


def _clean_run(job: Cleaning, info: RunInfo, is_freed: bool) -> None:
    registry = job.workspace.registry
    run = Run(registry.client.tracking_uri, info.run_id)
    last_seen = datetime.fromtimestamp((info.end_time or info.start_time) / 1000, UTC)
    kept_until = last_seen + (job.retention if info.end_time else job.work_retention)
    is_due = is_freed or kept_until <= datetime.now(UTC)
    if is_due and not registry.names_using(run):
        found = [path for path in run.artifacts() if path in PERSONAL_ARTIFACTS]
        if not job.dry_run:
            run.delete_artifacts(found)
            run.set_tag(EMPTIED_TAG, "true")
        if found:
            job.deleted.append([_label(info), ", ".join(found)])
    elif job.erasure and not (info.end_time or job.nothing_runs or is_due):
        job.hold(_label(info), "it may still be running", kept_until)
    elif job.erasure:
        _erase(job, job.erasure, run, _label(info))


def _erase(job: Cleaning, erasure: Erasure, run: Run, label: str) -> None:
    registry = job.workspace.registry
    if count := erasure.from_run(run, job.dry_run):
        job.deleted.append([label, f"deleted users' rows in {count:,} files"])
    if job.dry_run:
        return
    if count:
        run.set_tag(SCRUBBED_TAG, "true")
        for name in (registry.image_model, registry.product_model):
            registry.republish_aliased(name, run)
    run.set_tag(ERASED_TAG, erasure.key)


def _name_what_is_out_of_reach(job: Cleaning) -> None:
    """Name the registry's own copies from before an erasure, and runs of an unknown warehouse."""
    registry = job.workspace.registry
    for name in (registry.image_model, registry.product_model):
        in_use = registry.in_use(name)
        for version in registry.own_versions(name):
            is_stale = version.number not in in_use and version.run.tag(SCRUBBED_TAG)
            if is_stale and registry.keeps_a_copy(name, version):
                what = f"the registry's copy of version {version.number}"
                job.hold(name, what, "it is past clean.keep_versions")
    for run in registry.unclaimed_runs():
        if set(PERSONAL_ARTIFACTS).intersection(run.artifacts()):
            job.hold(f"run {run.id}", "it may, if this warehouse made it", "you delete it")


def _label(info: RunInfo) -> str:
    return f"run {info.run_id[:8]} ({info.run_name})"
