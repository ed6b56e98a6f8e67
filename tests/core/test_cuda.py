"""What only a GPU can show. Other tests run on it too, through the `device` fixture."""

import numpy as np
import pytest
import torch

from benchmarks.in_memory import training_data
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.recipes.paper import PaperRecipe
from npr_spark.models.recipes.presets import DefaultSettings, PaperSettings
from npr_spark.training.feed import on_device

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("paper", [False, True])
def test_a_step_never_waits_for_the_gpu(rng, random_likes, paper):
    gpu, contexts = torch.device("cuda"), {"topic": rng.random((500, 8), dtype=np.float32)}
    data = training_data(random_likes(400, 500, 0.05), contexts, draws_per_like=int(paper))
    kind, settings = (PaperRecipe, PaperSettings()) if paper else (DefaultRecipe, DefaultSettings())
    recipe = kind(data, settings, 0, gpu)
    batch, trainee = next(recipe.batches("train")), recipe if paper else recipe.trainee
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            loss = trainee.loss(trainee.model, on_device(batch, gpu))
        loss.backward()
        trainee.optimiser.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
