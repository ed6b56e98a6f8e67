"""A fitted recipe's metrics on the test likes, user by user."""

from collections.abc import Iterable

import numpy as np

from npr_spark.core.arrays import Array
from npr_spark.errors import DataError
from npr_spark.models.recipes.recipe import Recipe
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.splits import KNOWN, Bucket

LENGTHS = (5, 10, 15, 20)
METRICS = ("precision", "recall", "ndcg")


def trial_scores(recipe: Recipe, buckets: Iterable[Bucket], most_users: int) -> dict[str, Array]:
    """Such as `recall_at_5`, and `likes`, the number that the user was trained on.

    The users are the first who have both training and test likes, which is a random sample.
    """
    scorer, parts, wanted = recipe.scorer(), [], most_users
    for bucket in buckets:
        likes, truth = bucket.likes(["train"]), bucket.likes(["test"])
        counts = np.diff(likes.indptr)
        rows = np.flatnonzero((counts > 0) & (np.diff(truth.indptr) > 0))[:wanted]
        users = Users(recipe.user_vectors(bucket.users[rows]), likes[rows])
        lists = top_k(scorer, users, bucket.likes(KNOWN["validation"])[rows], max(LENGTHS))
        at = {k: per_user(lists, truth[rows], k) for k in LENGTHS}
        parts.append(
            {f"{m}_at_{k}": at[k][m] for m in METRICS for k in at} | {"likes": counts[rows]}
        )
        if not (wanted := wanted - len(rows)):
            break
    if wanted == most_users:
        raise DataError("no user has both training likes and held-out likes to be scored on")
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
