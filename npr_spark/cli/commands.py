"""`npr-spark JOB --config FILE [key=value ...]`."""

import atexit
import gc
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from npr_spark.credentials import redacted
from npr_spark.errors import NprSparkError
from npr_spark.job_specs import JOBS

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


def _run(command: str, config: Path, overrides: list[str] | None, *arguments: object) -> Any:
    from npr_spark.cli.runner import run_command  # here, so that `--help` does without Spark

    return run_command(command, config, overrides or [], *arguments)


@app.command()
def run(config: ConfigFile, overrides: Overrides = None) -> None:
    """Run every job that the sources allow, in order."""
    _run("run", config, overrides)


def _show(
    user: Annotated[str, typer.Argument(help="A user id.")],
    config: ConfigFile,
    overrides: Overrides = None,
) -> None:
    _run("show", config, overrides, user)


def _rollback(
    config: ConfigFile,
    overrides: Overrides = None,
    products: Annotated[bool, typer.Option("--products", help="The product model.")] = False,
) -> None:
    _run("rollback", config, overrides, products)


def _clean(
    config: ConfigFile,
    overrides: Overrides = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    _run("clean", config, overrides, dry_run)


def _without_arguments(name: str) -> Callable[..., None]:
    def command(config: ConfigFile, overrides: Overrides = None) -> None:
        _run(name, config, overrides)

    return command


WITH_ARGUMENTS: dict[str, Callable[..., None]] = {
    "show": _show,
    "rollback": _rollback,
    "clean": _clean,
}
for spec in JOBS.values():
    app.command(spec.name, help=spec.summary)(
        WITH_ARGUMENTS.get(spec.name) or _without_arguments(spec.name)
    )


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

    show_samples(_run("run", write_demo(folder), overrides))


def main(job: str | None = None) -> None:
    """Run the command line. The scripts for spark-submit name their `job`."""
    # The libraries make a million objects that never go. Searching them for garbage would take a
    # quarter of the time to import them, and again as the process ends.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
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
