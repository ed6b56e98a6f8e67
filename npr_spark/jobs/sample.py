"""The `likes` table to `split`, `tuples` and `user_attributes`."""

import logging

from npr_spark.errors import DataError
from npr_spark.ingest.attributes import by_user_index
from npr_spark.storage.delta import shared_lineage
from npr_spark.storage.metadata import TableMetadata
from npr_spark.training.splits import LIKES_PER_BUCKET
from npr_spark.training.tuple_draws import TupleRule
from npr_spark.transforms import tuples
from npr_spark.transforms.split import numbered, with_parts
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def sample(workspace: Workspace) -> None:
    """Hold likes out, number the users, and write the tuples that training streams."""
    config, warehouse = workspace.config, workspace.warehouse
    settings, seed = config.sample, config.seed
    likes, items = warehouse.read("likes"), warehouse.read("items")
    buckets = likes.count() // LIKES_PER_BUCKET + 1
    metadata = TableMetadata(
        lineage=shared_lineage(likes, items),
        settings={"seed": seed, **settings.model_dump()},
        likes_version=likes.version,
        likes_stamp=likes.key,
        buckets=buckets,
        deleted_users=likes.metadata.deleted_users,
    )
    parts = {"validation": settings.validation, "test": settings.test}
    parted = with_parts(likes.rows, seed=seed, latest=config.train.recency, **parts)
    warehouse.write(
        "split", numbered(parted, items.rows, buckets), metadata, partition_by=["bucket"]
    )

    split = warehouse.read("split").rows
    sizes = tuples.stage_sizes(split).collect()[0].asDict()
    if not sizes["train_likes"]:
        raise DataError("every like is held out. Lower sample.validation and sample.test.")
    users = warehouse.ingested_with(likes, "users")
    described = users is not None and "attributes" in users.columns
    metadata = metadata.updated(recipe=config.train.recipe, sizes=sizes, attributes=described)
    if users and described:
        warehouse.write("user_attributes", by_user_index(users.rows, split), metadata)
    if config.train.needs_negatives():
        rule = TupleRule(sizes, settings.draws_per_like, settings.negatives, seed)
        pairs = tuples.pair_tuples(split, buckets, items.count(), rule)
        warehouse.write("tuples", pairs, metadata, partition_by=["stage", "bucket", "chunk"])
    else:
        warehouse.write("tuples", tuples.like_tuples(split, buckets), metadata, ["bucket"])
    log.info(
        "{final_likes:,} likes of {final_users:,} users: {train_likes:,} to train on, "
        "{validation_likes:,} for validation".format(**sizes)
    )
