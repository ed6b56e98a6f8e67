"""Writing a recipe's current state as a model folder, one bucket of users at a time."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from npr_spark.models.attributes import AttributeLifts, fan_counts, log_lifts
from npr_spark.models.popularity import Popularity
from npr_spark.models.recipes.recipe import Recipe
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.ranking.scorer import Users
from npr_spark.training.process_group import SINGLE_PROCESS, ProcessGroup
from npr_spark.training.splits import PARTS, POSITIVES, Bucket, Stage


def export(
    folder: Path,
    recipe: Recipe,
    stage: Stage,
    manifest: Manifest,
    item_ids: pa.Array,
    buckets: Callable[[], Iterable[tuple[int, Bucket]]],
    group: ProcessGroup = SINGLE_PROCESS,
) -> None:
    """`stage` is the one that the recipe last trained on. A member writes its own buckets."""
    seen = POSITIVES[stage]
    like_counts = np.zeros(len(item_ids), dtype=np.int64)
    for number, bucket in buckets():
        users = Users(recipe.user_vectors(bucket.users), bucket.likes(seen))
        unseen = {part: bucket.likes([part]) for part in PARTS if part not in seen}
        like_counts += np.bincount(users.likes.indices, minlength=len(item_ids))
        path = folder / shards.shard_file(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(shards.to_rows(bucket.user_ids(), users, unseen), path)
    popularity = Popularity(group.total(torch.from_numpy(like_counts)))
    lifts = None
    if attributes := recipe.data.attributes:
        likes = ((bucket.users, bucket.likes(seen)) for _, bucket in buckets())
        fans = group.total(torch.from_numpy(fan_counts(attributes, likes, len(item_ids))))
        lifts = AttributeLifts(attributes.values, torch.from_numpy(log_lifts(fans.numpy())))
    if group.is_rank_zero:
        ItemSide(item_ids, recipe.scorer(), popularity, lifts).save(folder / ITEM_SIDE)
        manifest.save(folder)
