"""The paper's tables, figures and claims, from the scores of its grid of models."""

from collections.abc import Iterator, Mapping, Sequence

from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.scores import UserMetrics
from npr_spark.experiments.paper_grid import FAMILIES, FOOTNOTES, OURS, Preset, curve_point
from npr_spark.results import Estimate, Gain, ResultChart, ResultTable

COLD_BELOW = 7
LENGTHS = (5, 10, 15)
WITHOUT_CONTEXT = ("NPR", "NPR-noact", "BPR", "NCF", "MLP")
GAINED = [f"{metric}_at_{k}" for metric in ("precision", "recall") for k in (5, 10)]
SHOWN = {f"{m[0]}@{k}": f"{m}_at_{k}" for m in ("precision", "recall") for k in LENGTHS}

Results = Mapping[str, UserMetrics]


def paper_tables(results: Results, preset: Preset) -> list[ResultTable]:
    """Return the claims, then the tables, less what the items' contexts do not allow."""
    cold = {
        name: {metric: each[scores["likes"] < COLD_BELOW] for metric, each in scores.items()}
        for name, scores in results.items()
        if scores["likes"].min() < COLD_BELOW
    }
    npr, bpr = ([prefix + family for prefix in ("", "V", "T", "G", "C-")] for family in FAMILIES)
    tables = [
        _table("Figures 8 and 9: models without context", results, WITHOUT_CONTEXT),
        _table("Table 2: contexts in NPR", results, npr),
        _table("Table 3: contexts in BPR", results, bpr),
        _table("Table 4: C-NPR and C-BPR", results, ["C-BPR", "C-NPR"]),
        _table(f"Table 5: users with fewer than {COLD_BELOW} training likes", cold, npr),
        *(
            _table(f"Footnotes: in place of PCA for {model}", results, [model, *others])
            for model in ("TNPR", "VNPR")
            if (others := [name for name in FOOTNOTES if name.startswith(model)])
        ),
        _table("The default recipe", results, ["C-NPR" if "C-NPR" in results else "NPR", OURS]),
    ]
    points = [
        [name, draws, f1] for name, curve in _curves(results, preset).items() for draws, f1 in curve
    ]
    return [
        ResultTable(
            "The paper's claims",
            ["claim", "the paper", "here", "verdict"],
            list(_claims(results, cold)),
        ),
        *(table for table in tables if len(table.rows) > 1),
        ResultTable("Figure 10: sample size", ["model-negatives", "draws a like", "F1@10"], points),
    ]


def paper_charts(results: Results, preset: Preset) -> list[ResultChart]:
    """Return Figures 8 to 10."""
    charts = []
    for metric in ("precision", "recall"):
        lines = {
            name: [(k, bootstrap.mean(results[name][f"{metric}_at_{k}"])) for k in LENGTHS]
            for name in WITHOUT_CONTEXT
        }
        charts.append(ResultChart(f"Figures 8 and 9: {metric}", "k", f"{metric}@k", lines))
    curves = _curves(results, preset)
    return [*charts, ResultChart("Figure 10: sample size", "draws a like", "F1@10", curves)]


def _curves(results: Results, preset: Preset) -> dict[str, list[tuple[float, Estimate]]]:
    def f1(name: str) -> Estimate:
        return bootstrap.f1(results[name]["precision_at_10"], results[name]["recall_at_10"])

    return {
        f"{family}-{negatives}": [(n, f1(curve_point(family, negatives, n))) for n in sizes]
        for family in FAMILIES
        for negatives, sizes in preset.curves.items()
    }


def _gain(ours: UserMetrics, theirs: UserMetrics) -> Gain | None:
    """Return the paper's "avg Δ", over both precision and recall."""
    return bootstrap.gain([ours[name] for name in GAINED], [theirs[name] for name in GAINED])


def _table(title: str, results: Results, names: Sequence[str]) -> ResultTable:
    rows = [
        [
            name,
            *(bootstrap.mean(results[name][metric]) for metric in SHOWN.values()),
            None if name == names[0] else _gain(results[name], results[names[0]]),
        ]
        for name in names
        if name in results
    ]
    users = len(results[names[0]]["likes"]) if rows else 0
    return ResultTable(f"{title} ({users:,} users)", ["model", *SHOWN, f"over {names[0]}"], rows)


def _claims(results: Results, cold: Results) -> Iterator[list[object]]:
    few = [curve_point(family, 1, 5) for family in FAMILIES]
    for claim, paper, among, (ours, theirs) in [
        ("C-NPR over NPR", 0.166, results, ("C-NPR", "NPR")),
        ("C-NPR over C-BPR", 0.045, results, ("C-NPR", "C-BPR")),
        ("C-NPR over NPR, for cold users", 0.21, cold, ("C-NPR", "NPR")),
        ("NPR over NPR-noact", 0.12, results, ("NPR", "NPR-noact")),
        ("NPR over NCF", 0.5, results, ("NPR", "NCF")),
        ("NPR over BPR, with few tuples", 0.35, results, few),
    ]:
        if ours in among and (gain := _gain(among[ours], among[theirs])):
            yield [claim, f"{paper:+.1%}", gain, _verdict(gain, paper)]


def _verdict(gain: Gain, paper: float) -> str:
    if gain.low > 0:
        return "held" if gain.high >= paper else "held, but smaller"
    return "reversed" if gain.high < 0 else "not shown"
