"""The `likes` table to `split` and `tuples`."""

import logging
from uuid import uuid4

from npr_spark.core.training.splits import POSITIVES
from npr_spark.errors import DataError
from npr_spark.jobs.workspace import Workspace
from npr_spark.storage.warehouse import shared_lineage
from npr_spark.transforms import tuples
from npr_spark.transforms.split import split_likes

LIKES_PER_BUCKET = 100_000

log = logging.getLogger(__name__)


def sample(workspace: Workspace) -> None:
    config, warehouse = workspace.config, workspace.warehouse
    settings, seed = config.sample, config.seed
    likes, items = warehouse.read("likes"), warehouse.read("items")
    buckets = likes.rows.count() // LIKES_PER_BUCKET + 1
    notes = {
        "lineage": {**shared_lineage(likes, items), "sample": uuid4().hex},
        "settings": {"seed": seed, **settings.model_dump()},
        "likes_version": likes.version,
        "likes_stamp": likes.stamp,
        "buckets": buckets,
    }
    parts = {"validation": settings.validation, "test": settings.test}
    rows = split_likes(likes.rows, items.rows, buckets=buckets, seed=seed, **parts)
    warehouse.write("split", rows, notes, partition_by=["bucket"])

    split = warehouse.read("split").rows
    sizes = tuples.stage_sizes(split).collect()[0].asDict()
    if not sizes["train_likes"]:
        raise DataError("every like is held out. Lower sample.validation and sample.test.")
    notes |= {"recipe": config.train.recipe, "sizes": sizes}
    if config.train.recipe == "paper":
        likes_per_user = {s: sizes[f"{s}_likes"] / max(sizes[f"{s}_users"], 1) for s in POSITIVES}
        pairs = tuples.pair_tuples(
            split,
            buckets=buckets,
            items=items.rows.count(),
            draws_per_user={s: settings.draws_per_like * n for s, n in likes_per_user.items()},
            negatives=settings.negatives,
            seed=seed,
        )
        warehouse.write("tuples", pairs, notes, partition_by=["stage", "bucket", "chunk"])
    else:
        warehouse.write("tuples", tuples.like_tuples(split, buckets), notes, ["bucket"])
    log.info(
        "{final_likes:,} likes of {final_users:,} users: {train_likes:,} to train on, "
        "{validation_likes:,} for validation".format(**sizes)
    )
