"""python -m benchmarks DATA OUTPUT [NAME ...]

DATA has a folder for each data set, with likes.parquet, test.parquet and, optionally,
items.parquet. Most benchmarks use its `gowalla`. With no NAME, all run, which takes hours.
"""

import argparse
import json
from importlib import import_module
from pathlib import Path

from npr_spark.environment import set_environment

BENCHMARKS = {
    "lists": "quality.lists",
    "peers": "quality.peers",
    "noise": "quality.noise",
    "bpr": "extensions.bpr",
    "attributes": "extensions.attributes",
    "recency": "extensions.recency",
    "fit": "fitting.whole_fit",
    "time-to-als": "fitting.time_to_als",
    "reader": "fitting.reader_wait",
    "whole-run": "whole_run.beside_mllib",
    "top-k": "scoring.top_k_core",
    "recommend": "recommend_job.beside_mllib",
    "index": "scoring.index",
    "paper-speed": "paper_recipe.speed",
    "paper-recall": "paper_recipe.recall",
    "fixed-cost": "fixed_cost.floors",
    "sessions": "sessions.sessions",
    "interfaces": "interfaces.jobs",
    "serving": "interfaces.serving",
    "scale": "scale.ten_times",
    "ingest": "ingesting.sizes",
    "limits": "ingesting.limits",
    "as-found": "ingesting.as_found",
    "skew": "scale.skew",
    "shop": "scale.shop",
    "warm-start": "nightly.warm_start",
    "nights": "nightly.nights",
    "fold-in": "nightly.fold_in",
    "new-items": "nightly.new_items",
    "faults": "faults.every_fault",
    "workers": "cluster.workers",
    "cluster": "cluster.standalone",
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="gets NAME.jsonl, tuned/ and work/")
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark called {unknown.pop()}")
    set_environment()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or BENCHMARKS:
        module, _, function = f"benchmarks.{BENCHMARKS[name]}".rpartition(".")
        rows = getattr(import_module(module), function)(arguments.data, arguments.output.resolve())
        with (arguments.output / f"{name}.jsonl").open("w") as results:
            for row in rows:
                line = json.dumps({key: _rounded(value) for key, value in row.items()})
                print(name, line, flush=True)
                print(line, file=results, flush=True)


def _rounded(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value


if __name__ == "__main__":
    try:
        main()
    except ModuleNotFoundError as error:
        raise SystemExit(f'{error}. The benchmarks need: pip install ".[peers]"') from None
