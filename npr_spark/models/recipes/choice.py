"""From settings to the recipe that takes them."""

from collections.abc import Callable

import torch

from npr_spark.models.recipes import presets
from npr_spark.models.recipes.baselines import BPRRecipe, MLPRecipe, NCFRecipe
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.recipes.paper import PaperRecipe
from npr_spark.models.recipes.recipe import Recipe
from npr_spark.training.data import TrainingData
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup

RECIPES: dict[type, Callable[..., Recipe]] = {
    presets.DefaultSettings: DefaultRecipe,
    presets.PaperSettings: PaperRecipe,
    presets.BPRSettings: BPRRecipe,
    presets.NCFSettings: NCFRecipe,
    presets.MLPSettings: MLPRecipe,
}


def recipe_for(
    data: TrainingData,
    settings: presets.Settings,
    seed: int,
    device: torch.device,
    group: ProcessGroup = SINGLE_PROCESS,
) -> Recipe:
    return RECIPES[type(settings)](data, settings, seed, device, group)
