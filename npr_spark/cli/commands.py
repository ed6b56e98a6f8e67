"""`npr-spark JOB --config FILE [key=value ...]`."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from npr_spark.credentials import redacted
from npr_spark.errors import NprSparkError

JOBS = {
    "run": "Run every job that the sources allow, in order.",
    "ingest": "Read the sources into Delta tables.",
    "features": "Fit and apply the place, topic and visual contexts.",
    "sample": "Hold likes out, and draw the training tuples.",
    "train": "Train a model, and register it as the champion.",
    "recommend": "Write every user's top images.",
    "products": "Write every user's top products, from their own photos.",
    "evaluate": "Score the champion on held-out likes, and the product lists on judgements.",
    "report": "Write one HTML page on the lists, their quality and the data.",
    "similar": "Write each item's nearest items.",
    "export": "Write the lists as files, with one row for each user.",
    "withdraw": "Take whatever the filters forbid out of every list and the registered models.",
    "compare": "Score us, MLlib ALS and your own lists on the same later likes.",
    "tune": "Search the recipe's settings, and write a config with the best.",
    "experiment": "Rerun the NPR paper's experiments on your data.",
}

app = typer.Typer(
    help="A batch recommender for photo-sharing sites.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
ConfigFile = Annotated[Path, typer.Option("--config", help="A YAML file of settings.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as recommend.k=50.")
]


def _add_command(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def command(config: ConfigFile, overrides: Overrides = None) -> None:
        from npr_spark.cli.runner import run_jobs

        run_jobs(name, config, overrides or [])


for job, summary in JOBS.items():
    _add_command(job, summary)


@app.command()
def show(
    user: Annotated[str, typer.Argument(help="A user id.")],
    config: ConfigFile,
    overrides: Overrides = None,
) -> None:
    """Print one user's lists, and the reasons."""
    from npr_spark.cli.runner import run_jobs

    run_jobs("show", config, overrides or [], user)


@app.command()
def rollback(
    config: ConfigFile,
    overrides: Overrides = None,
    products: Annotated[bool, typer.Option("--products", help="The product model.")] = False,
) -> None:
    """Go back to the last champion, and to its lists."""
    from npr_spark.cli.runner import run_jobs

    run_jobs("rollback", config, overrides or [], products)


@app.command()
def clean(
    config: ConfigFile,
    overrides: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Delete old table files, checkpoints and model versions, and erase deleted users."""
    from npr_spark.cli.runner import run_jobs

    run_jobs("clean", config, overrides or [], dry_run)


@app.command()
def init(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Data files or folders. By default, this folder."),
    ] = None,
    config: Annotated[Path, typer.Option(help="The file to write.")] = Path("config.yaml"),
) -> None:
    """Write a commented config for your files."""
    from npr_spark.cli.init import write_config

    write_config(paths or [Path()], config)


@app.command()
def check(
    config: Annotated[
        Path | None, typer.Option(help="By default config.yaml, or with none just the machine.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Try Java, Delta, the reader, the GPU and MLflow, and preview the sources."""
    from npr_spark.cli.check import check_all

    raise typer.Exit(check_all(config, overrides or []))


@app.command()
def demo(
    overrides: Overrides = None,
    folder: Annotated[Path, typer.Option(help="Where the data and results go.")] = Path("demo"),
) -> None:
    """Run everything on a synthetic data set."""
    from npr_spark.cli.demo import show_samples, write_demo
    from npr_spark.cli.runner import run_jobs

    show_samples(run_jobs("run", write_demo(folder), overrides or []))


def main(job: str | None = None) -> None:
    """The scripts for spark-submit name their `job`."""
    try:
        app([job, *sys.argv[1:]] if job else None, prog_name="npr-spark")
    except SystemExit as ended:
        if ended.code:  # Databricks takes even an exit with 0 for a failure
            raise
    except NprSparkError as error:
        print(redacted(f"npr-spark: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception:
        sys.exit(redacted(traceback.format_exc()))
