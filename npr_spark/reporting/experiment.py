"""The page of an experiment: the paper's figures, and then its tables."""

from collections.abc import Sequence

from npr_spark.evaluation import bootstrap
from npr_spark.experiments.paper_findings import LENGTHS, WITHOUT_CONTEXT, Results, curves
from npr_spark.experiments.paper_grid import Preset
from npr_spark.reporting import charts
from npr_spark.reporting.rendering import findings_page
from npr_spark.results import ResultTable


def experiment_page(findings: Sequence[ResultTable], results: Results, preset: Preset) -> str:
    figures = [
        charts.estimates(
            f"Figures 8 and 9: {metric}",
            "k",
            f"{metric}@k",
            {
                name: [(k, bootstrap.mean(results[name][f"{metric}_at_{k}"])) for k in LENGTHS]
                for name in WITHOUT_CONTEXT
            },
        )
        for metric in ("precision", "recall")
    ]
    sizes = charts.estimates(
        "Figure 10: sample size", "draws a like", "F1@10", curves(results, preset)
    )
    return findings_page("The NPR paper's experiments", findings, [*figures, sizes])
