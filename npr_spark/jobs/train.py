"""Tuples and features to a registered model."""

import logging
from dataclasses import asdict
from itertools import count

import torch

from npr_spark.config import Config
from npr_spark.core.recipes.default import DefaultRecipe
from npr_spark.core.recipes.paper import PaperRecipe
from npr_spark.core.recipes.presets import PaperSettings
from npr_spark.core.recipes.recipe import Recipe
from npr_spark.core.training.data import TrainingData
from npr_spark.core.training.trainer import Report
from npr_spark.core.versions.export import export
from npr_spark.core.versions.manifest import HELD_OUT, Manifest
from npr_spark.errors import SetupError
from npr_spark.jobs.training_inputs import TrainingInputs
from npr_spark.jobs.workspace import Workspace
from npr_spark.serving import images
from npr_spark.storage.registry import Run

log = logging.getLogger(__name__)


def train(workspace: Workspace) -> int:
    """Fit without the held-out likes, keep that checkpoint, continue on all, and register.

    Returns the new champion's version.
    """
    config, registry = workspace.config, workspace.registry
    device = _device(config.train.device)
    inputs = TrainingInputs(workspace.warehouse, config.train)
    manifest = Manifest(
        buckets=inputs.notes["buckets"],
        users=inputs.notes["sizes"]["final_users"],
        items=inputs.data.items,
        user_id_type=str(inputs.split_schema.field("user_id").type),
        item_id_type=str(inputs.item_ids.type),
        k=config.recommend.k,
        likes_stamp=inputs.notes["likes_stamp"],
    )
    log.info("%s recipe on %s, reading with %s", config.train.recipe, device, inputs.reader_name)
    with registry.run(f"train-{config.train.recipe}") as run:
        run.log_params(_params(config, inputs) | {"device": device})
        recipe = _recipe(config, inputs.data, device)
        recipe.fit_held_out(_reporter(run, "train"))
        run.log_metrics(recipe.learned())
        with run.folder(HELD_OUT) as folder:
            export(folder, recipe, "train", manifest, inputs.item_ids, inputs.buckets())
        recipe.fit_all(_reporter(run, "final"))
        with run.pyfunc(images.__name__, images.signature(manifest), images.PACKAGES) as folder:
            export(folder, recipe, "final", manifest, inputs.item_ids, inputs.buckets())
            inputs.save_transforms(folder / "contexts")
        version = registry.publish(config.mlflow.image_model, run)
    log.info("version %d of %s is the champion", version.number, config.mlflow.image_model)
    return version.number


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SetupError(f"train.device is {name}, but PyTorch finds no such GPU")
    return device


def _recipe(config: Config, data: TrainingData, device: torch.device) -> Recipe:
    settings = config.train.settings()
    if isinstance(settings, PaperSettings):
        return PaperRecipe(data, settings, config.seed, device)
    return DefaultRecipe(data, settings, config.seed, device)


def _params(config: Config, inputs: TrainingInputs) -> dict[str, object]:
    return {
        "recipe": config.train.recipe,
        "reader": inputs.reader_name,
        "seed": config.seed,
        "contexts": ",".join(inputs.data.contexts),
        **asdict(config.train.settings()),
        **{f"sample.{name}": value for name, value in inputs.notes["settings"].items()},
        **{
            f"features.{context}.{name}": value
            for context in inputs.data.contexts
            for name, value in inputs.tables["item_features"].notes["settings"][context].items()
        },
        **{f"version.{name}": table.version for name, table in inputs.tables.items()},
        "version.likes": inputs.notes["likes_version"],
    }


def _reporter(run: Run, stage: str) -> Report:
    epochs = count(1)

    def report(metrics: dict[str, float]) -> None:
        epoch = next(epochs)
        run.log_metrics({f"{stage}/{name}": value for name, value in metrics.items()}, epoch)
        shown = ", ".join(
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in metrics.items()
        )
        log.info("%s epoch %d: %s", stage, epoch, shown)

    return report
