"""What follows from the table of jobs."""

from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

import pytest

from npr_spark.config.loading import config_of
from npr_spark.job_specs import JOBS
from npr_spark.pipeline.runner import _waves, nightly_jobs

LIKES, SHOP = {"likes": "l.csv"}, {"photos": "p.csv", "products": "s.csv"}


@pytest.mark.parametrize("spec", JOBS.values(), ids=list(JOBS))
def test_a_job_has_a_module_a_script_and_real_settings(spec):
    assert find_spec(f"npr_spark.jobs.{spec.name}")
    assert spec.name == "show" or (Path(__file__).parents[1] / "jobs" / f"{spec.name}.py").exists()
    for path in (*spec.settings, *spec.requires):
        attrgetter(path)(config_of({"warehouse": "w"}))


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (LIKES, "ingest features+sample train recommend withdraw evaluate report"),
        (SHOP, "ingest products withdraw report"),
        (SHOP | {"judgements": "j.csv"}, "ingest products withdraw evaluate report"),
        (LIKES | SHOP, "ingest features+sample train recommend products withdraw evaluate report"),
    ],
)
def test_the_sources_decide_the_jobs_and_their_tables_the_overlap(sources, expected):
    jobs = nightly_jobs(config_of({"warehouse": "w", "sources": sources}))
    waves = _waves([JOBS[name] for name in jobs])
    assert " ".join("+".join(spec.name for spec in wave) for wave in waves) == expected


def test_writers_share_a_lock_and_each_study_has_its_own():
    locks = {name: spec.lock for name, spec in JOBS.items()}
    assert {name for name, lock in locks.items() if lock is None} == {
        "evaluate", "report", "export", "show",
    }  # fmt: skip
    assert set(locks.values()) == {None, "run", "compare", "tune", "experiment"}
