"""User attributes: how much more than others the people who have one like each item."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse

from npr_spark.core.arrays import Array
from npr_spark.training.data import UserAttributes


@dataclass(frozen=True)
class AttributeLifts:
    """The log lift of each attribute value for each item, as items × values."""

    values: pa.Array
    lifts: torch.Tensor


def fan_counts(
    attributes: UserAttributes, buckets: Iterable[tuple[Array, sparse.csr_array]], items: int
) -> Array:
    """Count each item's fans with each value and, in a last column, with any value.

    A bucket is some user indices and their likes.
    """
    counts = np.zeros((items, len(attributes.values) + 1), dtype=np.float32)
    for users, likes in buckets:
        held = attributes.held[users]
        described = sparse.csr_array(held.sum(axis=1)[:, None] > 0)
        found = (likes.sign().T @ sparse.hstack([held, described], format="csr")).tocoo()
        counts[found.row, found.col] += found.data
    return counts


def log_lifts(counts: Array) -> Array:
    """Return ln P(value | a fan of the item) / P(value), from `fan_counts`.

    Each value's shares are shrunk by a beta-binomial prior whose strength is measured, so a value
    that varies over the items no more than by chance has lifts of about zero.
    """
    lifts, fans = np.zeros_like(counts[:, :-1]), counts[:, -1].astype(np.float64)
    for column, having in enumerate(counts[:, :-1].T):
        share = having.sum(dtype=np.float64) / max(fans.sum(), 1)
        chance = share * (1 - share)
        if chance > 0:
            excess = np.square(having - fans * share).sum() / chance - fans.sum()
            prior = 1 / np.clip(excess / max(fans @ (fans - 1), 1), 1e-9, 0.5) - 1
            lifts[:, column] = np.log((having / share + prior) / (fans + prior))
    return lifts
