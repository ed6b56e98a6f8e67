"""Training data without Spark, for the benchmarks that run on a bare GPU machine too."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from benchmarks.measure import best_device
from npr_spark.core.arrays import Array, indicator
from npr_spark.models.recipes.default import DefaultRecipe
from npr_spark.models.recipes.presets import DefaultSettings
from npr_spark.training.data import TrainingData
from npr_spark.training.tuple_draws import draw_tuples

LIKES_PER_BUCKET = 100_000


def fitted(
    data: TrainingData, settings: DefaultSettings | None = None, seed: int = 0
) -> DefaultRecipe:
    recipe = DefaultRecipe(data, settings or DefaultSettings(), seed, best_device())
    recipe.fit_held_out(lambda _: None)
    recipe.fit_all(lambda _: None)
    return recipe


def training_data(
    likes: sparse.csr_array,
    contexts: Mapping[str, Array],
    validation: float = 0.1,
    test: float = 0.05,
    draws_per_like: float = 0,
) -> TrainingData:
    """What `sample` would write. With `draws_per_like`, the paper's tuples of 10 negatives."""
    rng = np.random.default_rng(0)
    user, item = likes.nonzero()
    # User indices follow a hash in the warehouse, and validation takes the lowest as its sample.
    user = user if draws_per_like else rng.permutation(likes.shape[0])[user]
    draw, buckets = rng.random(len(user)), len(user) // LIKES_PER_BUCKET + 1
    stages = {"train": draw >= validation + test, "validation": draw < validation, "final": True}

    def chunk(chosen: Array) -> dict[str, Array]:
        columns = user[chosen], item[chosen]
        if draws_per_like:
            some = indicator(*columns, likes.shape)
            per_user = draws_per_like * some.nnz / len(np.unique(columns[0]))
            columns = draw_tuples(some, some, per_user, 10, rng)
        return dict(zip(("user", "item", "negative"), columns, strict=False))

    files = {
        stage: [(b, chunk(part & (user % buckets == b))) for b in range(buckets) if np.any(part)]
        for stage, part in stages.items()
    }
    return TrainingData(*likes.shape, buckets, contexts, files)
