"""Our lists, MLlib ALS's and the user's own, scored on the same later likes."""

import logging

from npr_spark.evaluation.checkpoints import baseline_lists
from npr_spark.evaluation.comparison import comparison
from npr_spark.evaluation.scores import BASELINE, Scores
from npr_spark.experiments.als import als_lists
from npr_spark.experiments.comparing import given_lists, hold_out
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.jobs.train import fit_model
from npr_spark.reporting.pages import results_page
from npr_spark.results import ResultTable
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def compare(workspace: Workspace) -> list[ResultTable]:
    """Return the comparison's tables. It registers no model, and uses tables of its own."""
    settings, k = workspace.config.compare, workspace.config.recommend.k
    study = workspace.namespace("compare")
    ingest(study)
    all_items = study.warehouse.read("items").rows
    users = hold_out(study)
    given = {name: given_lists(study, x, users, all_items) for name, x in settings.lists.items()}
    if given and not settings.cutoff:
        log.warning("lists that were made from the held-out likes are judged unfairly")

    features(study)
    sample(study)
    run = fit_model(study, "compare")
    items, rows = run.files().item_side(), run.files().rows_of(users["user_id"].to_pylist())
    if "attributes" in users.column_names:
        rows = rows.append_column("attributes", users["attributes"])
    lists = {
        "npr-spark": items.recommend(rows, k),
        BASELINE: baseline_lists(items, users["known"], k),
    }
    if settings.als:
        lists["MLlib ALS"] = als_lists(study, settings.als, items, users)
    for name, theirs in given.items():
        lists[f"your {name}" if name in lists else name] = theirs

    tables = comparison(Scores.of(users, lists, k), k)
    run.log_text("compare.html", results_page("Comparison", tables))
    run.log_params({"compare.cutoff": settings.cutoff or f"{settings.share:.0%} at random"})
    return tables
