"""Tuples and features to a registered model."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import count

import torch

from npr_spark.config import Config
from npr_spark.core.devices import chosen_device
from npr_spark.filters.rules import IMAGES
from npr_spark.fitting.inputs import TrainingInputs
from npr_spark.fitting.promotion import promote
from npr_spark.fitting.warm_starts import StoredStart, champions_start
from npr_spark.ids import key_of
from npr_spark.models.versions.manifest import HELD_OUT, Manifest
from npr_spark.publishing.served_models import log_model
from npr_spark.storage import files
from npr_spark.storage.checkpoint_files import checkpoint_files, checkpoints
from npr_spark.storage.mlflow_runs import MODEL_DATA, Run
from npr_spark.storage.workers import run_on_workers
from npr_spark.training.checkpoints import Checkpoints
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.trainer import Report, no_report
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def train(workspace: Workspace) -> int:
    """Fit a model and register it. Returns the new champion's version, if it passes the gates."""
    workspace.registry.require_own(workspace.registry.image_model)
    return promote(workspace, fit_model(workspace, "train")).number


def fit_model(workspace: Workspace, purpose: str) -> Run:
    """Fit without the held-out likes, keep that checkpoint, and continue on all."""
    config, settings = workspace.config, workspace.config.train
    inputs = TrainingInputs.pin(workspace.warehouse, settings)
    folder = workspace.warehouse.folder
    rules = workspace.rules(IMAGES).require_whole() if workspace.in_production else None
    with workspace.registry.run(f"{purpose}-{settings.recipe}") as run:
        run.log_params(params := _params(config, inputs))
        warm = settings.warm_start and workspace.in_production
        start = champions_start(workspace, params) if warm else None
        key = key_of(
            [params, [each.key for each in inputs.metadata.values()], start and start.files.uri]
        )
        saved = partial(checkpoints, folder, key, settings.checkpoint_seconds)
        work = partial(_fit_and_store, config, inputs, run, start, saved)
        if settings.workers == 1:
            with torch.random.fork_rng(devices=[]):  # a caller's draws must not follow our seed
                work(SINGLE_PROCESS, chosen_device(settings.device))
        else:
            run_on_workers(workspace.spark, work, settings.workers, settings.device)
        if rules:
            log_model(run, rules)
    for file in checkpoint_files(folder):
        if key in file:
            files.delete(file)
    return run


def _fit_and_store(
    config: Config,
    inputs: TrainingInputs,
    run: Run,
    start: StoredStart | None,
    saved: Callable[[], Checkpoints],
    group: ProcessGroup,
    device: torch.device,
) -> None:
    """Fit in one process of the group. Rank 0 also logs, and stores the item side."""
    data, sampled = replace(inputs.data(), checkpoints=saved()), inputs.metadata["tuples"]
    manifest = Manifest(
        buckets=sampled.buckets,
        users=sampled.sizes["final_users"],
        items=data.items,
        user_id_type=str(inputs.split_schema.field("user_id").type),
        item_id_type=str(data.item_ids.type),
        k=config.recommend.k,
        likes_stamp=sampled.likes_stamp,
        contexts=dict(inputs.context_widths),
        attributes=inputs.has_attributes,
    )
    if group.is_rank_zero:
        log.info("%s recipe on %s, reading with %s", config.train.recipe, device, inputs.reader)
        run.log_params({"device": device})
    model = config.train.new_model(config.seed, device)
    warm = start.load() if start else None
    for stage in model.fit_stages(data, partial(_reporter, run, group), group, warm):
        with run.folder(HELD_OUT if stage == "train" else MODEL_DATA) as folder:
            model.export(folder, manifest)
            if stage == "final" and group.is_rank_zero:
                inputs.save_transforms(folder / "contexts")
                run.log_metrics(model.learned())


def _params(config: Config, inputs: TrainingInputs) -> dict[str, object]:
    return {
        "recipe": config.train.recipe,
        "reader": inputs.reader,
        "workers": config.train.workers,
        "seed": config.seed,
        "contexts": ",".join(inputs.context_names()),
        **asdict(config.train.settings()),
        **{f"sample.{name}": value for name, value in inputs.metadata["tuples"].settings.items()},
        **{
            f"features.{context}.{name}": value
            for context in inputs.context_widths
            for name, value in inputs.metadata["item_features"].settings[context].items()
        },
        **{f"version.{name}": version for name, version in inputs.versions.items()},
        "version.likes": inputs.metadata["tuples"].likes_version,
    }


def _reporter(run: Run, group: ProcessGroup, stage: str) -> Report:
    epochs, log_epoch = count(1), run.epoch_logger(stage)

    def report(metrics: dict[str, float]) -> None:
        log_epoch(metrics)
        shown = ", ".join(
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in metrics.items()
        )
        log.info("%s epoch %d: %s", stage, next(epochs), shown)

    return report if group.is_rank_zero else no_report
