"""Retention and erasure: of tables' replaced files, checkpoints, model versions and runs."""

import logging
from contextlib import ExitStack

from npr_spark.cleaning.erasure import Erasure
from npr_spark.cleaning.models import clean_models
from npr_spark.cleaning.outcome import Cleaning
from npr_spark.cleaning.side_files import clean_side_files
from npr_spark.cleaning.tables import clean_tables
from npr_spark.errors import BusyError, UnfinishedError
from npr_spark.job_specs import STUDIES
from npr_spark.results import ResultTable
from npr_spark.storage.locks import can_lock, only_writer
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def clean(workspace: Workspace, dry_run: bool = False) -> list[ResultTable]:
    """Delete what is past its retention, and erase deleted users from what stays.

    Returns what went, and what still holds a deleted user. Raises if anything could not go.
    """
    with ExitStack() as locks:
        job = Cleaning(
            workspace=workspace, dry_run=dry_run, nothing_runs=_lock_studies(workspace, locks)
        )
        with job.step("filters.deleted_users"):
            users = workspace.deleted_users()
            job.erasure = None if users is None or users.isEmpty() else Erasure(users)
        parts = {
            "MLflow": clean_models,
            "the tables": clean_tables,
            "other files": clean_side_files,
        }
        for subject, part in parts.items():
            with job.step(subject):
                part(job)
    if job.failed:
        raise UnfinishedError(": ".join(job.failed[0]), job.tables())
    if not job.deleted:
        log.info("there is nothing to delete")
    if job.erasure and not (job.holding or dry_run):
        log.info("nothing holds a deleted user any more")
    return job.tables()


def _lock_studies(workspace: Workspace, locks: ExitStack) -> bool:
    """Take the studies' locks. Returns whether that shows that none of them is running."""
    try:
        for study in STUDIES:
            locks.enter_context(only_writer(workspace.config.home_folder(), study))
    except BusyError:
        return False
    return can_lock(workspace.config.home_folder())
