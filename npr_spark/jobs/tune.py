"""Searching the recipe's settings on validation likes, and writing a config with the best."""

import logging
import math
import time
from dataclasses import dataclass, field
from typing import Any

import yaml

from npr_spark.config import Config
from npr_spark.config.loading import with_train_settings
from npr_spark.credentials import is_secret, redacted
from npr_spark.errors import DivergedError
from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.comparison import Scores
from npr_spark.experiments import search
from npr_spark.experiments.search import OutOfTimeError, Point
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.trials import Trials
from npr_spark.results import ResultTable
from npr_spark.storage import files
from npr_spark.storage.mlflow_runs import Run
from npr_spark.transforms.split import with_parts
from npr_spark.workspace import Workspace

METRIC = "ndcg_at_20"
SHOWN_TRIALS = 10

log = logging.getLogger(__name__)


def tune(workspace: Workspace) -> list[ResultTable]:
    """The settings as they are get the first trial, and stay unless another scores higher."""
    config, settings = workspace.config, workspace.config.tune
    deadline = time.monotonic() + 60 * settings.minutes
    trials = _without_test_likes(workspace)
    space = settings.space or search.SPACES[config.train.recipe]
    with workspace.registry.run(f"tune-{config.train.recipe}") as parent:
        record = _Record(workspace, trials, parent)
        record.score({})
        if settings.method == "grid":
            search.grid_search(space, record.score)
        else:
            record.deadline = deadline
            search.optuna_search(space, record.score, deadline, config.seed)
        if not record.tried:
            raise DivergedError("every trial diverged. Try lower values of learning_rate.")
        ranked = sorted(record.tried, key=lambda trial: -trial[1][METRIC].mean())
        parent.log_params({f"best.{name}": value for name, value in ranked[0][0].items()})
        parent.log_metrics({f"validation/{METRIC}": ranked[0][1][METRIC].mean()})

    tuned = _to_keep(with_train_settings(config, ranked[0][0]))
    output = settings.output or f"{trials.workspace.warehouse.folder}/tuned.yaml"
    files.write(output, yaml.safe_dump(tuned, allow_unicode=True, sort_keys=False).encode())
    log.info("wrote %s", output)
    first = record.tried[0][1][METRIC]
    rows = []
    for point, scores in ranked[:SHOWN_TRIALS]:
        gain = None if scores[METRIC] is first else bootstrap.gain([scores[METRIC]], [first])
        rows.append([_shown(point), bootstrap.mean(scores[METRIC]), gain])
    title = f"The best of {len(ranked)} trials, on validation likes"
    return [ResultTable(title, ["settings", "NDCG@20", "over the first trial"], rows)]


def _to_keep(config: Config) -> dict[str, Any]:
    """Less secrets, and the sample of users that made the trials quick."""
    settings = config.model_dump(mode="json", exclude_unset=True)
    left_out = [
        ("ingest", "user_share"),
        *(("spark", key) for key, x in config.spark.items() if is_secret(key) or _has_secret(x)),
        *(("mlflow", key) for key, value in config.mlflow if _has_secret(value)),
    ]
    for section, key in left_out:
        if settings.get(section, {}).pop(key, None) is not None:
            log.info("the tuned config leaves out %s.%s", section, key)
    return settings


def _has_secret(value: object) -> bool:
    return redacted(str(value)) != str(value)


def _without_test_likes(workspace: Workspace) -> Trials:
    """Trials are scored on likes of their own, since a fit adapts to its validation likes."""
    config = workspace.config
    share, recency = min(config.sample.validation, 0.25) or 0.1, config.train.recency
    side = workspace.namespace(
        "tune",
        seed=config.seed ^ 1,
        sample=config.sample.model_copy(update={"validation": share, "test": share}),
        train=config.train.machinery().model_copy(update={"recency": recency}),
    )
    ingest(side)
    likes = side.warehouse.read("likes")
    shares = config.sample.model_dump(include={"validation", "test"})
    parted = with_parts(likes.rows, seed=config.seed, latest=bool(recency), **shares)
    kept = parted.where("split != 'test'").select(*likes.columns)
    side.warehouse.write("likes", kept, likes.metadata)
    return Trials(side, config.evaluate.max_users)


@dataclass
class _Record:
    workspace: Workspace
    trials: Trials
    parent: Run
    deadline: float = math.inf
    tried: list[tuple[Point, Scores]] = field(default_factory=list)

    def score(self, point: Point) -> float:
        try:
            with self.workspace.registry.run(_shown(point), parent=self.parent) as run:
                run.log_params(point)
                scores = self._fit(point, run)
                run.log_metrics({f"validation/{METRIC}": (score := scores[METRIC].mean())})
        except DivergedError:
            log.info("%s: diverged", _shown(point))
            return 0.0
        log.info("%s: NDCG@20 %.4f", _shown(point), score)
        self.tried.append((point, scores))
        return score

    def _fit(self, point: Point, run: Run) -> Scores:
        log_epoch = run.epoch_logger("train")

        def report(metrics: dict[str, float]) -> None:
            log_epoch(metrics)
            if time.monotonic() > self.deadline:
                raise OutOfTimeError

        return self.trials.scores(with_train_settings(self.workspace.config, point), report)


def _shown(point: Point) -> str:
    return " ".join(f"{name}={value}" for name, value in point.items()) or "as they are"
