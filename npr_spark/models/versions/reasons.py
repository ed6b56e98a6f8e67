"""Why a model listed an item."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from npr_spark.core.arrays import Array
from npr_spark.ranking.scorer import Scorer, Users

TYPICAL_ITEMS = 200
MOST_LIKES_COMPARED = 2000


@dataclass(frozen=True)
class Reasons:
    """For one user's list. A score is `typical` plus all that was `added` to it."""

    typical: float
    added: dict[str, Array]
    """By block: its part of each score, less its mean part for the user over the catalog."""
    nearest_likes: Array
    """For each listed item, the like that the model finds most similar. Empty with no likes."""


@torch.no_grad()
def reasons(
    scorer: Scorer, user: Users, items: Array, scores: Array, contexts: Mapping[str, int]
) -> Reasons:
    others = np.random.default_rng(0).permutation(user.likes.shape[1])[:TYPICAL_ITEMS]
    listed, usual = (scorer.parts(user, some[None], contexts) for some in (items, others))
    added = {name: (listed[name][0] - usual[name].mean()).cpu().numpy() for name in listed}
    rest = scores - sum(added.values())
    if scorer.remainder:  # it has no level of its own, so only its differences are told
        added[scorer.remainder] = rest - rest.mean()
    liked = user.likes.indices[:MOST_LIKES_COMPARED].astype(np.int64)
    if len(liked):
        ours, theirs = (F.normalize(scorer.item_vectors(some)) for some in (items, liked))
        liked = liked[(ours @ theirs.T).argmax(dim=1).cpu().numpy()]
    return Reasons(float(rest.mean()), added, liked)
