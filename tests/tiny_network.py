"""An image network that needs no download."""

import pytest


def save_network(folder, seed=0):
    """A tiny ResNet with random weights, which is enough to tell red from blue."""
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(seed)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[32], depths=[1])
    transformers.ResNetModel(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(folder)
