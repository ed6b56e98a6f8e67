"""Registering a model, and making it the champion only if it passes the gates."""

import logging

from npr_spark.config import Config
from npr_spark.errors import RefusedModelError
from npr_spark.evaluation.gate import (
    GATE_K,
    GATE_USERS,
    failure_against_champion,
    failure_against_popular,
)
from npr_spark.evaluation.scores import BASELINE, Scores
from npr_spark.fitting.held_out_scores import (
    Sample,
    UnreadableVersionError,
    VersionScores,
    count_test_users,
    representative_scores,
    sample_for,
    score_version,
    store_scores,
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
    figures, refusal = judge(version, champion, workspace.config)
    runs.record(workspace, "train", {"version": version.number, **figures}, refusal)
    if refusal:
        raise RefusedModelError(f"version {version.number} of {name} is refused: {refusal}.")
    registry.set_champion(name, version)
    log.info("version %d of %s is the champion", version.number, name)
    return version


def judge(
    version: Version, champion: Version | None, config: Config
) -> tuple[dict[str, float], str | None]:
    """Score a version and store its scores. Return the gates' figures, and why they refuse it."""
    if not version.run.files().item_side().scorer.is_finite():
        return {}, "its weights are not finite"
    gates, sample = config.gates, sample_for(version, config.evaluate)
    compared, failure = None, None
    if champion:
        compared, failure = _beside_champion(version, champion, sample, gates.tolerance)
    scores = representative_scores(version, compared, sample)
    store_scores(version, scores, sample)
    if failure and gates.tolerance < 1:
        figures = _figures(compared.scores) if compared else {}
        return figures, f"{failure}. To accept it, train with gates.tolerance=1"
    ours, popular = (scores.metrics(name, GATE_K)["ndcg"] for name in (scores.rankers[0], BASELINE))
    if gates.beat_popular and (failure := failure_against_popular(ours, popular)):
        return _figures(scores), f"{failure}. To accept it, train with gates.beat_popular=false"
    return _figures(scores), None


def _beside_champion(
    version: Version, champion: Version, sample: Sample, tolerance: float
) -> tuple[VersionScores | None, str | None]:
    """Return both versions' scores, and why the new one fails beside the champion, if it does."""
    try:
        compared = score_version(version, champion, sample)
        champions_users = count_test_users(champion, GATE_USERS)
    except UnreadableVersionError as error:
        return None, f"it cannot be compared with the champion, since {error}"
    scores, name = compared.scores, f"version {champion.number}"
    ours, theirs = (scores.metrics(ranker, GATE_K)["ndcg"] for ranker in scores.rankers[:2])
    return compared, failure_against_champion(ours, theirs, name, champions_users, tolerance)


def _figures(scores: Scores) -> dict[str, float]:
    if not len(scores):
        return {}
    return {f"NDCG of {x}": scores.metrics(x, GATE_K)["ndcg"].mean() for x in scores.rankers}
