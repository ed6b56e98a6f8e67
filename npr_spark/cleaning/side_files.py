"""Cleaning what lies beside the tables: checkpoints, studies' tables, exports and the report."""

import re
from datetime import UTC, datetime

from npr_spark.cleaning.erasure import EXPORT_FOLDER, Erasure
from npr_spark.cleaning.outcome import Cleaning
from npr_spark.job_specs import STUDIES
from npr_spark.publishing import stored_reports
from npr_spark.storage import files
from npr_spark.storage.checkpoint_files import checkpoint_files

TABLES_WITH_USERS = ("likes", "items", "users", "rejected", "split")


def clean_side_files(job: Cleaning) -> None:
    """Delete old checkpoints and studies' tables, and erase users from the report and exports."""
    for study in STUDIES:
        with job.step(study):
            _drop_study_tables(job, study)
    with job.step("checkpoints"):
        _delete_checkpoints(job, job.workspace.warehouse.folder)
    if job.erasure:
        with job.step("the report"):
            shows_them = stored_reports.showing_users(job.erasure.id_set)
            if stored_reports.withdraw_from_warehouse(job.workspace, shows_them, job.dry_run):
                job.deleted.append(["the report", "its page, which showed a deleted user"])
        with job.step("exports"):
            _erase_from_exports(job, job.erasure)


def _drop_study_tables(job: Cleaning, study: str) -> None:
    """Drop a study's old tables, which its next run makes anew. Its pages stay."""
    side = job.workspace.warehouse.namespace(study)
    for name in side.names():
        kept_until = side.log(name).commits()[0].time + job.work_retention
        if kept_until <= datetime.now(UTC):
            if not job.dry_run:
                files.delete_folder(side.staging_place(side.read(name))[0])
                side.home.drop(side.session, name)
            job.deleted.append([study, f"its {name} table"])
        elif job.erasure and name in TABLES_WITH_USERS:
            job.hold(study, f"its {name} table may", kept_until)
    _delete_checkpoints(job, side.folder)


def _delete_checkpoints(job: Cleaning, folder: str) -> None:
    for file in checkpoint_files(folder, older_than=job.work_retention):
        if not job.dry_run:
            files.delete(file)
        job.deleted.append(["checkpoints", file.rpartition("/")[2]])


def _erase_from_exports(job: Cleaning, erasure: Erasure) -> None:
    """Erase users from the warehouse's exports, and name those elsewhere that hold any."""
    ours, theirs = f"{job.workspace.warehouse.folder}/_export", job.workspace.config.export.path
    for export in erasure.from_exports(ours, job.dry_run):
        job.deleted.append([export, "deleted users' rows"])
    for export in files.children(ours) or []:
        parts = f"{ours}/{export}/_temporary"  # what a killed export leaves
        if not (re.fullmatch(EXPORT_FOLDER, export) and (found := files.listing(parts))):
            continue
        if len(files.older_than(parts, job.retention)) < len(found):
            job.hold(export, "its unfinished files may", datetime.now(UTC) + job.retention)
            continue
        if not job.dry_run:
            files.delete_folder(parts)
        job.deleted.append([export, "its unfinished files"])
    if theirs and theirs != ours:
        try:
            holding = erasure.from_exports(theirs, dry_run=True)
        except OSError:
            holding = ["whatever is there may"]
        for export in holding:
            job.hold("export.path", export, "you delete it")
