from functools import cache

import numpy as np

from npr_spark.products.model import ProductModel
from npr_spark.products.settings import ProductSettings


def fit_products(products, **options):
    """A model with no download. The options are settings, or arguments of `fit`."""
    settings = {name: options.pop(name) for name in ProductSettings.model_fields.keys() & options}
    text_model = settings.pop("text_model", None)
    model = ProductModel(ProductSettings(**settings, text_model=None))
    return model.fit(products, text_model=text_model, **options)


class ToyTextModel:
    """The words of a group share a direction, and each other word has its own."""

    groups = ("dog puppy", "paris london tokyo rome kerala", "brand company stridex")

    def __init__(self, *groups):
        self.groups = (*self.groups, *groups)

    def words(self):
        return [*" ".join(self.groups).split(), "woofco", *(f"filler{n}" for n in range(50))]

    def embed(self, texts):
        vectors = [sum(map(self._direction, text.split() or [""])) for text in texts]
        return np.array([vector / np.linalg.norm(vector) for vector in vectors], np.float32)

    embed_static = embed

    def _direction(self, word):
        meaning = next((group for group in self.groups if word in group.split()), word)
        return _random_vector(meaning)


@cache
def _random_vector(meaning):
    return np.random.default_rng(list(meaning.encode())).normal(size=512)
