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
from npr_spark.keys import key_of
from npr_spark.models.recipes.choice import recipe_for
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.versions.export import export
from npr_spark.models.versions.manifest import HELD_OUT, Manifest
from npr_spark.publishing.served_models import log_model
from npr_spark.storage import files
from npr_spark.storage.checkpoint_files import checkpoint_files, checkpoints
from npr_spark.storage.mlflow_runs import MODEL_DATA, Run
from npr_spark.storage.workers import run_on_workers
from npr_spark.training.checkpoints import Checkpoints
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.trainer import Report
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
        key = key_of([params, inputs.notes, start and start.files.uri])
        saved = partial(checkpoints, folder, key, settings.checkpoint_seconds)
        work = partial(_fit_and_store, config, inputs, run, start, saved)
        if settings.workers == 1:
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
    """What each member of the group does. The first also keeps the record."""
    item_ids, notes = inputs.item_ids(), inputs.notes["tuples"]
    manifest = Manifest(
        buckets=notes["buckets"],
        users=notes["sizes"]["final_users"],
        items=len(item_ids),
        user_id_type=str(inputs.split_schema.field("user_id").type),
        item_id_type=str(item_ids.type),
        k=config.recommend.k,
        likes_stamp=notes["likes_stamp"],
        contexts=dict(inputs.context_widths),
        attributes=inputs.has_attributes,
    )
    buckets = partial(inputs.buckets, len(item_ids), group)
    if group.is_rank_zero:
        log.info("%s recipe on %s, reading with %s", config.train.recipe, device, inputs.reader)
        run.log_params({"device": device})
    data = replace(inputs.data(len(item_ids)), checkpoints=saved())
    recipe = recipe_for(data, config.train.settings(), config.seed, device, group)
    warm = start.load(item_ids, bool(data.attributes)) if start else None
    if warm and isinstance(recipe, DefaultRecipe):
        recipe.start_from(warm)
    recipe.fit_held_out(_reporter(run, "train", group))
    with run.folder(HELD_OUT) as folder:
        export(folder, recipe, "train", manifest, item_ids, buckets, group)
    recipe.fit_all(_reporter(run, "final", group))
    with run.folder(MODEL_DATA) as folder:
        export(folder, recipe, "final", manifest, item_ids, buckets, group)
        if group.is_rank_zero:
            inputs.save_transforms(folder / "contexts")
            run.log_metrics(recipe.learned())


def _params(config: Config, inputs: TrainingInputs) -> dict[str, object]:
    return {
        "recipe": config.train.recipe,
        "reader": inputs.reader,
        "workers": config.train.workers,
        "seed": config.seed,
        "contexts": ",".join([*inputs.context_widths, *["attributes"] * inputs.has_attributes]),
        **asdict(config.train.settings()),
        **{f"sample.{name}": value for name, value in inputs.notes["tuples"]["settings"].items()},
        **{
            f"features.{context}.{name}": value
            for context in inputs.context_widths
            for name, value in inputs.notes["item_features"]["settings"][context].items()
        },
        **{f"version.{name}": version for name, version in inputs.versions.items()},
        "version.likes": inputs.notes["tuples"]["likes_version"],
    }


def _reporter(run: Run, stage: str, group: ProcessGroup) -> Report:
    epochs, log_epoch = count(1), run.epoch_logger(stage)

    def report(metrics: dict[str, float]) -> None:
        log_epoch(metrics)
        shown = ", ".join(
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in metrics.items()
        )
        log.info("%s epoch %d: %s", stage, next(epochs), shown)

    return report if group.is_rank_zero else lambda _: None
