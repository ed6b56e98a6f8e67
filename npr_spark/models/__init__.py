"""The image models. Importing this package is cheap: a model's module loads on first use."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from npr_spark.extras import import_class
from npr_spark.models.configs import ModelConfig
from npr_spark.models.hybrid.config import HybridConfig

MODELS = {
    "default": "npr_spark.models.hybrid.model.Hybrid",
    "paper": "npr_spark.models.cnpr.CNPR",
    "bpr": "npr_spark.models.bpr.BPR",
    "ncf": "npr_spark.models.ncf.NCF",
    "mlp": "npr_spark.models.ncf.MLP",
    "popularity": "npr_spark.models.popularity.MostPopular",
}
"""The built-in models, by their `train.recipe`."""


@cache
def model_class(recipe: str) -> Any:
    """Return the class of a built-in recipe, or of an import path."""
    return import_class(MODELS.get(recipe, recipe), resolve_name("npr_spark.models.base.Model"))


def config_class(recipe: str) -> type[ModelConfig]:
    """Return the class of a recipe's settings. The default's loads without PyTorch."""
    return HybridConfig if recipe == "default" else model_class(recipe).config_class()


def __getattr__(name: str) -> Any:
    for recipe, path in MODELS.items():
        if path.endswith(f".{name}"):
            return model_class(recipe)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
