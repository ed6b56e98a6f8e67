"""MLlib's ALS, the model that `compare` measures us against."""

from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def als_factors(
    split: DataFrame, *, rank: int, iterations: int, alpha: float, reg_param: float, seed: int
) -> tuple[DataFrame, DataFrame]:
    """`user_id` and `vector`, and `item` and `vector`, from rows of the `split` table."""
    als = ALS(
        rank=rank,
        maxIter=iterations,
        alpha=alpha,
        regParam=reg_param,
        implicitPrefs=True,
        seed=seed,
    )
    model = als.fit(split.select("user", "item", F.lit(1.0).alias("rating")))
    users = split.select("user_id", F.col("user").alias("id")).distinct()
    vector = F.col("features").alias("vector")
    return (
        users.join(model.userFactors, "id").select("user_id", vector),
        model.itemFactors.select(F.col("id").alias("item"), vector),
    )
