"""Cleaning the warehouse's tables: their replaced files, their copies and their logs."""

from datetime import UTC, datetime, timedelta

from npr_spark.cleaning import delta_logs
from npr_spark.cleaning.erasure import Erasure
from npr_spark.cleaning.outcome import Cleaning
from npr_spark.cleaning.vacuum import vacuum
from npr_spark.filters.rules import IMAGES, PRODUCTS
from npr_spark.publishing import leftovers
from npr_spark.storage import files, staging
from npr_spark.storage.delta import Table
from npr_spark.storage.metadata import OLDEST_FORMAT, Commit
from npr_spark.storage.warehouse import USUAL_LOG_RETENTION, age_of_files


def clean_tables(job: Cleaning) -> None:
    """Vacuum each of our tables, trial tables too, and note which still hold a deleted user."""
    if job.erasure and not job.dry_run:
        with job.step("the working tables"):
            for name, count in leftovers.remove(job.workspace, job.erasure.users).items():
                job.deleted.append([name, f"{count:,} rows of deleted users or photos"])
    for name in job.workspace.warehouse.names():
        with job.step(name):
            _clean_table(job, job.workspace.warehouse.read(name))


def _clean_table(job: Cleaning, table: Table) -> None:
    warehouse, name, erasure = job.workspace.warehouse, table.name, job.erasure
    commits = warehouse.log(name).commits() if erasure else []
    replaced = erasure.last_replaced(table, commits) if erasure else None
    is_in_rows = erasure is not None and erasure.is_in(table)
    copy, key = warehouse.staging_place(table)
    if staging.is_outdated(copy, key):
        if not job.dry_run:
            files.delete_folder(copy)
        job.deleted.append([name, "an outdated copy for training"])
    if not job.dry_run:
        warehouse.upgrade(name)
    count, has_more = vacuum(warehouse, name, _retention_of(job, name, replaced), job.dry_run)
    if count:
        job.deleted.append([name, f"{count:,} replaced files"])
    if is_in_rows:
        job.hold(name, "its present rows", "a good run, and a clean keep_days after it")
    elif replaced and has_more and replaced + job.retention > datetime.now(UTC):
        job.hold(name, "its earlier versions may", replaced + job.retention)
    elif erasure and "user_id" in table.columns:
        _clean_log(job, erasure, name, commits)


def _retention_of(job: Cleaning, name: str, last_with_deleted_users: datetime | None) -> timedelta:
    """Return a table's retention. The lists to roll back to stay, unless an erasure needs them."""
    if not (catalog := {each.lists: each for each in (IMAGES, PRODUCTS)}.get(name)):
        return job.retention
    workspace, registry = job.workspace, job.workspace.registry
    champion = registry.find_champion(model := workspace.model_name(catalog))
    target = registry.replaced_by(model, champion) if champion else None
    commit = target and workspace.warehouse.commit_of_lists(name, target.number)
    longer = max(job.retention, age_of_files(commit)) if commit else job.retention
    if last_with_deleted_users and last_with_deleted_users + longer > datetime.now(UTC):
        return job.retention
    return longer


def _clean_log(job: Cleaning, erasure: Erasure, name: str, commits: list[Commit]) -> None:
    found = delta_logs.names_any(job.workspace.warehouse, name, list(erasure.id_set))
    if found:
        if not job.dry_run:
            delta_logs.drop_history(job.workspace.warehouse, name)
        job.deleted.append([name, "its history, which named a deleted user"])
    elif found is None and any(
        c.metadata and c.metadata.npr_spark_format == OLDEST_FORMAT for c in commits
    ):
        job.hold(name, "its log may", f"Delta drops it, within {USUAL_LOG_RETENTION.days} days")
