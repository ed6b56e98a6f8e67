"""Tuples and features to a registered model."""

import logging
from dataclasses import asdict
from functools import partial
from itertools import count

import torch

from npr_spark.config import Config
from npr_spark.core.devices import chosen_device
from npr_spark.core.recipes.default import DefaultRecipe
from npr_spark.core.recipes.paper import PaperRecipe
from npr_spark.core.recipes.presets import PaperSettings
from npr_spark.core.recipes.recipe import Recipe
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.team import ALONE, Team
from npr_spark.core.training.trainer import Report
from npr_spark.core.versions.export import export
from npr_spark.core.versions.manifest import HELD_OUT, Manifest
from npr_spark.jobs.training_inputs import TrainingInputs
from npr_spark.jobs.workspace import Workspace
from npr_spark.serving import images
from npr_spark.storage.registry import MODEL_DATA, Run
from npr_spark.storage.workers import run_on_workers

log = logging.getLogger(__name__)


def train(workspace: Workspace) -> int:
    """Fit without the held-out likes, keep that checkpoint, continue on all, and register.

    Returns the new champion's version.
    """
    config, registry, settings = workspace.config, workspace.registry, workspace.config.train
    inputs = TrainingInputs.pin(workspace.warehouse, settings)
    with registry.run(f"train-{settings.recipe}") as run:
        run.log_params(_params(config, inputs))
        work = partial(_fit_and_store, config, inputs, run)
        if settings.workers == 1:
            work(ALONE, chosen_device(settings.device))
        else:
            run_on_workers(workspace.spark, work, settings.workers, settings.device)
        run.log_pyfunc(images.__name__, images.signature(run.files().manifest()), images.PACKAGES)
        version = registry.publish(config.mlflow.image_model, run)
    log.info("version %d of %s is the champion", version.number, config.mlflow.image_model)
    return version.number


def _fit_and_store(
    config: Config, inputs: TrainingInputs, run: Run, team: Team, device: torch.device
) -> None:
    """What each member of the team does. The first also keeps the record."""
    item_ids, notes = inputs.item_ids(), inputs.notes["tuples"]
    manifest = Manifest(
        buckets=notes["buckets"],
        users=notes["sizes"]["final_users"],
        items=len(item_ids),
        user_id_type=str(inputs.split_schema.field("user_id").type),
        item_id_type=str(item_ids.type),
        k=config.recommend.k,
        likes_stamp=notes["likes_stamp"],
    )
    buckets = partial(inputs.buckets, len(item_ids), team)
    if team.leads:
        log.info("%s recipe on %s, reading with %s", config.train.recipe, device, inputs.reader)
        run.log_params({"device": device})
    recipe = _recipe(config, inputs.data(len(item_ids)), device, team)
    recipe.fit_held_out(_reporter(run, "train", team))
    with run.folder(HELD_OUT) as folder:
        export(folder, recipe, "train", manifest, item_ids, buckets(), team)
    recipe.fit_all(_reporter(run, "final", team))
    with run.folder(MODEL_DATA) as folder:
        export(folder, recipe, "final", manifest, item_ids, buckets(), team)
        if team.leads:
            inputs.save_transforms(folder / "contexts")
            run.log_metrics(recipe.learned())


def _recipe(config: Config, data: TrainingData, device: torch.device, team: Team) -> Recipe:
    settings = config.train.settings()
    if isinstance(settings, PaperSettings):
        return PaperRecipe(data, settings, config.seed, device, team)
    return DefaultRecipe(data, settings, config.seed, device, team)


def _params(config: Config, inputs: TrainingInputs) -> dict[str, object]:
    return {
        "recipe": config.train.recipe,
        "reader": inputs.reader,
        "workers": config.train.workers,
        "seed": config.seed,
        "contexts": ",".join(inputs.context_widths),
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


def _reporter(run: Run, stage: str, team: Team) -> Report:
    epochs = count(1)

    def report(metrics: dict[str, float]) -> None:
        epoch = next(epochs)
        run.log_metrics({f"{stage}/{name}": value for name, value in metrics.items()}, epoch)
        shown = ", ".join(
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in metrics.items()
        )
        log.info("%s epoch %d: %s", stage, epoch, shown)

    return report if team.leads else lambda _: None
