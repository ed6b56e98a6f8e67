"""Searching settings for the highest score: a whole grid, or Optuna under a time budget."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

Value = bool | int | float
Space = Mapping[str, Sequence[Value]]
Point = dict[str, Value]
LOG_SCALE_FROM = 4  # times, from a setting's least value to its greatest

PAIR_SPACE: Space = {"learning_rate": [3e-4, 1e-3, 3e-3], "factors": [32, 100]}
SPACES: dict[str, Space] = {
    "default": {"factors": [64, 128, 256], "learning_rate": [0.25, 1.0], "neighbours": [50, 200]},
    "paper": {"dropout": [0.3, 0.45, 0.6], "l2": [1e-5, 1e-4, 1e-3]},
    "bpr": {"learning_rate": [0.01, 0.05], "l2": [0.003, 0.01, 0.03, 0.1]},
    "ncf": PAIR_SPACE,
    "mlp": PAIR_SPACE,
}


class OutOfTimeError(Exception):
    """Ends a trial that runs past the budget."""


def grid_search(space: Space, score: Callable[[Point], float]) -> None:
    for values in product(*space.values()):
        score(dict(zip(space, values, strict=True)))


def optuna_search(
    space: Space, score: Callable[[Point], float], deadline: float, seed: int
) -> None:
    """Until `time.monotonic()` reaches the deadline. A setting ranges over its values' span."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 + len(space))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    with suppress(OutOfTimeError):
        while time.monotonic() < deadline:
            trial = study.ask()
            point = {name: _suggested(trial, name, values) for name, values in space.items()}
            study.tell(trial, score(point))


def _suggested(trial: Any, name: str, values: Sequence[Value]) -> Value:
    low, high = min(values), max(values)
    if isinstance(low, bool):
        return trial.suggest_categorical(name, values)
    log = 0 < low * LOG_SCALE_FROM <= high
    if all(isinstance(value, int) for value in values):
        return trial.suggest_int(name, low, high, log=log)
    return float(f"{trial.suggest_float(name, low, high, log=log):.3g}")
