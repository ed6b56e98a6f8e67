"""Registering a model, and making it the champion only if it passes the gates."""

import logging

from npr_spark.core.studies.checkpoints import Scored
from npr_spark.core.versions.promotion import LEAST_USERS, is_finite, objection
from npr_spark.errors import RefusedModelError
from npr_spark.jobs import runs
from npr_spark.jobs.held_out_scores import held_out_scores
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.registry import Run, Version

log = logging.getLogger(__name__)


def promote(workspace: Workspace, run: Run) -> Version:
    """A refused model stays registered, to be looked at or tried with `recommend.model`."""
    registry, name, gates = (
        workspace.registry,
        workspace.config.mlflow.image_model,
        workspace.config.gates,
    )
    champion, version = registry.find_champion(name), registry.register(name, run)
    figures: dict[str, float] = {"version": version.number}
    refusal = None if is_finite(run.files().item_side().scorer) else "its weights are not finite"
    if not refusal and (scored := _enough_users(version, champion)):
        figures |= {f"NDCG of {ranker}": s["ndcg"].mean() for ranker, s in scored.scores.items()}
        refusal = objection(scored, gates.beat_popular, gates.tolerance)
    runs.record(workspace, "train", figures, refusal)
    if refusal:
        raise RefusedModelError(
            f"version {version.number} of {name} is refused: {refusal}. See `gates`."
        )
    registry.crown(name, version)
    log.info("version %d of %s is the champion", version.number, name)
    return version


def _enough_users(version: Version, champion: Version | None) -> Scored | None:
    """A champion from another split has seen most of the test likes, and is then left out."""
    for rival in [champion, None] if champion else [None]:
        if (scored := held_out_scores(version, rival)) and len(scored.activity) >= LEAST_USERS:
            return scored
    log.warning("fewer than %d users have test likes, so quality is no gate", LEAST_USERS)
    return None
