"""The paper's experiments (§6.3 to §6.7) on the user's likes."""

import logging

from npr_spark.config.schema import Sample
from npr_spark.experiments.paper_grid import PRESETS
from npr_spark.experiments.paper_results import paper_charts, paper_tables
from npr_spark.experiments.paper_runs import experiment_run, grid_metrics
from npr_spark.experiments.trials import Trials
from npr_spark.jobs.features import features
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.sample import sample
from npr_spark.reporting.pages import results_page
from npr_spark.results import ResultTable
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def experiment(workspace: Workspace) -> list[ResultTable]:
    """Return the paper's tables. It registers no model, and uses tables of its own."""
    config, settings = workspace.config, workspace.config.experiment
    preset, split = PRESETS[settings.preset], Sample.model_validate(settings.shares())
    study = workspace.namespace("experiment", sample=split, train=config.train.machinery())
    ingest(study)
    sample(study)
    trials = Trials(study, features, min(preset.most_users, config.evaluate.max_users))
    with experiment_run(trials) as run:
        results = grid_metrics(trials, preset, run)
        tables = paper_tables(results, preset)
        page = results_page("The NPR paper's experiments", tables, paper_charts(results, preset))
        run.log_text(f"{settings.preset}.html", page)
    log.info("wrote %s", study.warehouse.save(f"{settings.preset}.html", page))
    return tables
