"""Searching settings for the highest score: a whole grid, or Optuna under a time budget."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import yaml

from npr_spark.config import Config
from npr_spark.config.loading import with_train_settings
from npr_spark.core.arrays import Array
from npr_spark.credentials import is_secret, redacted
from npr_spark.errors import DivergedError
from npr_spark.evaluation import bootstrap
from npr_spark.experiments.trials import Trials
from npr_spark.results import ResultTable
from npr_spark.storage.mlflow_runs import Run

Value = bool | int | float
Space = Mapping[str, Sequence[Value]]
Point = dict[str, Value]

METRIC = "ndcg_at_20"
SHOWN_TRIALS = 10
LOG_SCALE_FROM = 4  # times, from a setting's least value to its greatest

log = logging.getLogger(__name__)


class OutOfTimeError(Exception):
    """Ends a trial that runs past the budget."""


@dataclass(frozen=True)
class Trial:
    """Some changed settings, and each user's NDCG with them."""

    point: Point
    ndcg: Array


def search(config: Config, trials: Trials, deadline: float) -> tuple[Point, list[Trial]]:
    """Return the best settings, and every trial that finished. Each is a nested MLflow run.

    The first trial has the settings as they are. Only Optuna's later ones have to meet the
    `deadline`, which is a `time.monotonic()`.
    """
    registry, tried = trials.study.registry, list[Trial]()
    space = config.tune.space or config.train.settings().search_space
    with registry.run(f"tune-{config.train.recipe}") as parent:

        def score(point: Point, deadline: float = math.inf) -> float:
            try:
                with registry.run(_label(point), parent=parent) as run:
                    tried.append(_trial(config, point, trials, run, deadline))
            except DivergedError:
                log.info("%s: diverged", _label(point))
                return 0.0
            return tried[-1].ndcg.mean()

        score({})
        if config.tune.method == "grid":
            grid_search(space, score)
        else:
            optuna_search(space, lambda point: score(point, deadline), deadline, config.seed)
        if not tried:
            raise DivergedError("every trial diverged. Try lower values of learning_rate.")
        best = max(tried, key=lambda trial: trial.ndcg.mean())
        parent.log_params({f"best.{name}": value for name, value in best.point.items()})
        parent.log_metrics({f"validation/{METRIC}": best.ndcg.mean()})
    return best.point, tried


def trials_table(tried: Sequence[Trial]) -> ResultTable:
    """Return the best trials, with their gains over the first."""
    rows = [
        [
            _label(trial.point),
            bootstrap.mean(trial.ndcg),
            None if trial is tried[0] else bootstrap.gain([trial.ndcg], [tried[0].ndcg]),
        ]
        for trial in sorted(tried, key=lambda trial: -trial.ndcg.mean())[:SHOWN_TRIALS]
    ]
    title = f"The best of {len(tried)} trials, on validation likes"
    return ResultTable(title, ["settings", "NDCG@20", "over the first trial"], rows)


def tuned_yaml(config: Config) -> str:
    """Return a config as YAML, less secrets and the sample of users that made the trials quick."""

    def has_secret(value: object) -> bool:
        return redacted(str(value)) != str(value)

    settings = config.model_dump(mode="json", exclude_unset=True)
    left_out = [
        ("ingest", "user_share"),
        *(("spark", key) for key, x in config.spark.items() if is_secret(key) or has_secret(x)),
        *(("mlflow", key) for key, value in config.mlflow if has_secret(value)),
    ]
    for section, key in left_out:
        if settings.get(section, {}).pop(key, None) is not None:
            log.info("the tuned config leaves out %s.%s", section, key)
    return yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)


def grid_search(space: Space, score: Callable[[Point], float]) -> None:
    """Score every combination of the settings' values."""
    for values in product(*space.values()):
        score(dict(zip(space, values, strict=True)))


def optuna_search(
    space: Space, score: Callable[[Point], float], deadline: float, seed: int
) -> None:
    """Score Optuna's suggestions until the deadline. A setting ranges over its values' span."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 + len(space))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    with suppress(OutOfTimeError):
        while time.monotonic() < deadline:
            trial = study.ask()
            point = {name: _suggested(trial, name, values) for name, values in space.items()}
            study.tell(trial, score(point))


def _trial(config: Config, point: Point, trials: Trials, run: Run, deadline: float) -> Trial:
    log_epoch = run.epoch_logger("train")

    def on_epoch(metrics: dict[str, float]) -> None:
        log_epoch(metrics)
        if time.monotonic() > deadline:
            raise OutOfTimeError

    run.log_params(point)
    ndcg = trials.metrics(with_train_settings(config, point), on_epoch)[METRIC]
    run.log_metrics({f"validation/{METRIC}": ndcg.mean()})
    log.info("%s: NDCG@20 %.4f", _label(point), ndcg.mean())
    return Trial(point, ndcg)


def _label(point: Point) -> str:
    return " ".join(f"{name}={value}" for name, value in point.items()) or "as they are"


def _suggested(trial: Any, name: str, values: Sequence[Value]) -> Value:
    low, high = min(values), max(values)
    if isinstance(low, bool):
        return trial.suggest_categorical(name, values)
    is_wide = 0 < low * LOG_SCALE_FROM <= high
    if all(isinstance(value, int) for value in values):
        return trial.suggest_int(name, low, high, log=is_wide)
    return float(f"{trial.suggest_float(name, low, high, log=is_wide):.3g}")
