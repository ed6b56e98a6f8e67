"""Whether a new model may become the champion."""

import torch

from npr_spark.core.ranking.scorer import Scorer
from npr_spark.core.studies import bootstrap
from npr_spark.core.studies.checkpoints import POPULAR, Scored

LEAST_USERS = 100  # with fewer, a verdict would be chance


def is_finite(scorer: Scorer) -> bool:
    weights = (value for name, value in scorer.tensors().items() if name != "half_life")
    return all(bool(torch.isfinite(value).all()) for value in weights)


def objection(scored: Scored, beat_popular: bool, tolerance: float) -> str | None:
    """The first ranker is the new model. A loss to the champion that may be chance is let pass."""
    ours, *others = (scores["ndcg"] for scores in scored.scores.values())
    for name, theirs in zip(list(scored.scores)[1:], others, strict=True):
        gain = bootstrap.gain([ours], [theirs])
        if name == POPULAR:
            fails = beat_popular and ours.mean() <= theirs.mean()
        else:
            fails = gain is not None and gain.value < -tolerance and gain.high < 0
        if fails:
            return f"its NDCG is {ours.mean():.4f}, against {theirs.mean():.4f} for {name}"
    return None
