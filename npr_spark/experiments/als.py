"""MLlib's ALS, the model that `compare` measures us against."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from pyspark.ml import recommendation
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from npr_spark.config.studies import ALS, Strengths
from npr_spark.core.arrays import to_matrix
from npr_spark.evaluation.checkpoints import lists_by_vector
from npr_spark.evaluation.scores import Scores
from npr_spark.experiments.comparing import users_to_score
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.ranking.scorer import Factors
from npr_spark.workspace import Workspace

log = logging.getLogger(__name__)


def als_lists(study: Workspace, settings: ALS, ours: ItemSide, users: pa.Table) -> pa.Table:
    """Return ALS's lists for the users, with the candidate that does best on validation likes.

    It ranks our catalog, and gives a user whom it does not know our most popular items.
    """
    config, k = study.config, study.config.recommend.k
    split = study.warehouse.read("split").rows

    def fit_and_rank(likes: DataFrame, strengths: Strengths, asked: pa.Table) -> pa.Table:
        log.info("ALS with %s", strengths)
        model = recommendation.ALS(
            rank=settings.rank,
            maxIter=settings.iterations,
            alpha=strengths.alpha,
            regParam=strengths.reg_param,
            implicitPrefs=True,
            seed=config.seed,
        ).fit(likes.select("user", "item", F.lit(1.0).alias("rating")))
        wanted = F.broadcast(study.spark.createDataFrame(asked.select(["user_id"])))
        numbers = likes.join(wanted, "user_id").select("user_id", F.col("user").alias("id"))
        by_user = numbers.distinct().join(model.userFactors, "id").toArrow()
        vectors = by_user["features"].take(pc.index_in(asked["user_id"], by_user["user_id"]))
        by_item = model.itemFactors.toArrow()
        matrix = np.zeros((len(ours.item_ids), settings.rank), dtype=np.float32)
        matrix[np.asarray(by_item["id"])] = to_matrix(by_item["features"], settings.rank)[0]
        items = replace(ours, scorer=Factors(torch.from_numpy(matrix)))
        return lists_by_vector(items, vectors, asked["known"], k)

    best = settings.candidates[0]
    if len(settings.candidates) > 1:
        known, truth = split.where("split != 'validation'"), split.where("split = 'validation'")
        validation = users_to_score(known, truth, config.evaluate.max_users).toArrow()

        def ndcg(strengths: Strengths) -> float:
            lists = {"ALS": fit_and_rank(known, strengths, validation)}
            return Scores.of(validation, lists, k).metrics("ALS", k)["ndcg"].mean()

        if len(validation):
            best = max(settings.candidates, key=ndcg)
    return fit_and_rank(split, best, users)
