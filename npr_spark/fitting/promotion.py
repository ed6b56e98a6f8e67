"""Registering a model, and making it the champion only if it passes the gates."""

import logging

import numpy as np

from npr_spark.config.nightly import Gates
from npr_spark.errors import RefusedModelError
from npr_spark.evaluation.checkpoints import Scored
from npr_spark.evaluation.gate import (
    ENOUGH_USERS,
    failure_against_champion,
    failure_against_popular,
    is_finite,
)
from npr_spark.fitting.held_out_scores import (
    USERS,
    UnreadableVersionError,
    compared_scores,
    count_test_users,
)
from npr_spark.publishing import runs
from npr_spark.storage.mlflow_runs import Run
from npr_spark.storage.registry import Version
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def promote(workspace: Workspace, run: Run) -> Version:
    """Register the run's model and make it the champion, or raise `RefusedModelError`.

    A refused model stays registered, to be looked at or tried with `recommend.model`.
    """
    registry, name = workspace.registry, workspace.registry.image_model
    champion, version = registry.find_champion(name), registry.register(name, run)
    figures, refusal = judge(version, champion, workspace.config.gates)
    runs.record(workspace, "train", {"version": version.number, **figures}, refusal)
    if refusal:
        raise RefusedModelError(f"version {version.number} of {name} is refused: {refusal}.")
    registry.set_champion(name, version)
    log.info("version %d of %s is the champion", version.number, name)
    return version


def judge(
    version: Version, champion: Version | None, gates: Gates
) -> tuple[dict[str, float], str | None]:
    """Return the figures that the gates looked at, and why they refuse the version, if they do."""
    if not is_finite(version.run.files().item_side().scorer):
        return {}, "its weights are not finite"
    scored = None
    if champion:
        scored, failure = _beside_champion(version, champion, gates.tolerance)
        if failure and gates.tolerance < 1:
            return _figures(scored), f"{failure}. To accept it, train with gates.tolerance=1"
    # Without the champion there may be more users to judge on, if it used another split.
    if not scored or len(scored.activity) < ENOUGH_USERS:
        scored = compared_scores(version, None)
    if scored and gates.beat_popular:
        ours, *_, popular = (scores["ndcg"] for scores in scored.scores.values())
        if failure := failure_against_popular(ours, popular):
            return _figures(scored), f"{failure}. To accept it, train with gates.beat_popular=false"
    return _figures(scored), None


def _beside_champion(
    version: Version, champion: Version, tolerance: float
) -> tuple[Scored | None, str | None]:
    """Return both versions' scores, and why the new one fails beside the champion, if it does."""
    try:
        scored = compared_scores(version, champion)
        champions_users = count_test_users(champion, USERS)
    except UnreadableVersionError as error:
        return None, f"it cannot be compared with the champion, since {error}"
    ours = theirs = np.empty(0)
    if scored:
        ours, theirs, _ = (scores["ndcg"] for scores in scored.scores.values())
    name = f"version {champion.number}"
    return scored, failure_against_champion(ours, theirs, name, champions_users, tolerance)


def _figures(scored: Scored | None) -> dict[str, float]:
    if not scored:
        return {}
    return {f"NDCG of {ranker}": each["ndcg"].mean() for ranker, each in scored.scores.items()}
