"""A stacked autoencoder of two layers: each is trained alone, and then both together."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.training.optimisers import RowAdam
from npr_spark.training.trainer import fit

STEPS, BATCH, LEARNING_RATE = 150, 128, 1e-3


def stacked_encoder(vectors: Array, dimensions: int) -> tuple[Array, Array, Array]:
    """Return (W, b, V) of the code tanh(xW + b)V, which is spread as widely as the vectors."""
    width, mean = vectors.shape[1], vectors.mean(axis=0)
    spread = float((vectors - mean).std())
    rows, code = torch.from_numpy((vectors - mean) / spread), min(dimensions, width)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        outer, outer_back = nn.Linear(width, 2 * code), nn.Linear(2 * code, width)
        inner, inner_back = nn.Linear(2 * code, code, bias=False), nn.Linear(code, 2 * code)
        _learn_to_copy(rows, outer, nn.Tanh(), outer_back)
        _learn_to_copy(outer(rows).tanh().detach(), inner, inner_back)
        _learn_to_copy(rows, outer, nn.Tanh(), inner, inner_back, outer_back)
    with torch.no_grad():
        scale = spread * width**0.5 / inner(outer(rows).tanh()).var(dim=0).sum().sqrt()
        weights, last = (outer.weight.T / spread).numpy(), (inner.weight.T * scale).numpy()
        return weights, (outer.bias.detach().numpy() - mean @ weights).astype(np.float32), last


def _learn_to_copy(rows: Tensor, *layers: nn.Module) -> None:
    network = nn.Sequential(*layers)
    fit(
        network,
        lambda model, batch: F.mse_loss(model(batch), batch),
        RowAdam(network, LEARNING_RATE),
        lambda: (rows[torch.randint(len(rows), (BATCH,))] for _ in range(STEPS)),
        epochs=1,
    )
