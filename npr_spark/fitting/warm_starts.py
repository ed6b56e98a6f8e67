"""Finding the champion's checkpoint, for `train.warm_start`."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from npr_spark.fitting.held_out_scores import UnreadableVersionError, reading
from npr_spark.models.base import WarmStart
from npr_spark.models.versions.manifest import HELD_OUT
from npr_spark.storage.model_files import ModelFiles
from npr_spark.workspace import Workspace

# With another split, the checkpoint would have seen today's held-out likes. With another image
# network, its signals' weights would be those of other vectors.
SHARED = (
    "recipe",
    "contexts",
    "factors",
    "recency",
    "sample.seed",
    "sample.validation",
    "sample.test",
    "features.visual.network",
    "features.visual.revision",
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredStart:
    """Where a warm start is stored. It can be sent to a worker."""

    files: ModelFiles
    learned: Mapping[str, float]

    def load(self) -> WarmStart:
        """Read the checkpoint."""
        return WarmStart(self.files.item_side(), self.learned)


def champions_start(workspace: Workspace, params: Mapping[str, object]) -> StoredStart | None:
    """Return the champion's checkpoint, or None if a run with these params cannot start there."""
    if not (champion := workspace.registry.find_champion(workspace.registry.image_model)):
        return None
    try:
        with reading(champion):
            record = champion.run.client.get_run(champion.run.id).data
            (files := champion.run.files(HELD_OUT)).manifest()
    except UnreadableVersionError as error:
        log.warning("starting afresh, since %s", error)
        return None
    todays = {name: str(value) for name, value in params.items()}
    if changed := [name for name in SHARED if record.params.get(name) != todays.get(name)]:
        log.info("starting afresh, since %s differs from the champion's", changed[0])
        return None
    log.info("starting from version %d", champion.number)
    return StoredStart(files, record.metrics)
