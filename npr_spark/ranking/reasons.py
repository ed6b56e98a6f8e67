"""Why a model listed an item."""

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
    """By reason: how much it raised each item above the user's average item."""
    nearest_likes: Array
    """For each listed item, the like that the model finds most similar. It may be empty."""


@torch.no_grad()
def reasons(scorer: Scorer, user: Users, items: Array, scores: Array) -> Reasons:
    """Return the reasons for one user's listed items, which have these scores."""
    others = np.random.default_rng(0).permutation(user.likes.shape[1])[:TYPICAL_ITEMS]
    listed, usual = (scorer.parts(user, some[None]) for some in (items, others))
    added = {name: (listed[name][0] - usual[name].mean()).cpu().numpy() for name in listed}
    rest = scores - sum(added.values())
    typical = float(rest.mean()) if len(rest) else 0.0
    if scorer.remainder:  # it has no level of its own, so only its differences are told
        added[scorer.remainder] = rest - typical
    liked = user.likes.indices[:MOST_LIKES_COMPARED].astype(np.int64)
    ours, theirs = scorer.item_vectors(items), scorer.item_vectors(liked)
    if ours is None or theirs is None or not len(liked):
        return Reasons(typical, added, liked[:0])
    nearest = (F.normalize(ours) @ F.normalize(theirs).T).argmax(dim=1)
    return Reasons(typical, added, liked[nearest.cpu().numpy()])
