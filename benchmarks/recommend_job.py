"""The `recommend` job beside `recommendForAllUsers`, in one warm session, writes included."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from pyspark.ml.recommendation import ALSModel
from scipy import sparse

from benchmarks.data_sets import K
from benchmarks.measure import Rows, new_folder, timed
from benchmarks.peers import mllib
from benchmarks.processes import minimal_config
from benchmarks.synthetic import like_matrix, like_table, write
from npr_spark import ids
from npr_spark.config import load_config
from npr_spark.core.arrays import Array, from_matrix
from npr_spark.jobs.ingest import ingest
from npr_spark.jobs.recommend import recommend
from npr_spark.models import Hybrid
from npr_spark.models.versions import shards
from npr_spark.models.versions.item_side import ItemSide
from npr_spark.models.versions.manifest import ITEM_SIDE, Manifest
from npr_spark.ranking.scorer import Factors, Popularity, Scorer, Users
from npr_spark.storage.mlflow_runs import MODEL_DATA
from npr_spark.training.splits import LIKES_PER_BUCKET
from npr_spark.workspace import Workspace

USERS, ITEMS, LIKES, WIDTH = 300_000, 22_000, 10_000_000, 128
WARM_UP_USERS = (8000, 16_000)


def beside_mllib(_data: Path, output: Path) -> Rows:
    """Both get the same random vectors. Ours also leaves out each user's likes."""
    folder, likes = new_folder(output, "recommend"), like_matrix(USERS, ITEMS, LIKES)
    rng = np.random.default_rng(0)
    users, items = (rng.standard_normal((n, WIDTH), dtype=np.float32) for n in likes.shape)
    default = Hybrid().fit(likes[:30_000]).scorer().to(torch.device("cpu"))
    tables = {"likes": like_table(likes), "items": pa.table({"item_id": range(ITEMS)})}
    config = load_config(minimal_config(folder, write(tables, folder)))
    workspace = Workspace(mllib.session(), config)
    ingest(workspace)

    def theirs(count: int) -> float:
        model = _als_model(folder / f"als-{count}", users[:count], items)
        writer = model.recommendForAllUsers(K).write.format("delta")
        return timed(partial(writer.save, str(folder / f"als-lists-{count}")))[1]

    def ours(scorer: Scorer, batch: Users) -> float:
        _register(workspace, scorer, batch)
        return timed(partial(recommend, workspace))[1]

    for count in WARM_UP_USERS:
        theirs(count)
    yield {"job": "recommendForAllUsers", "seconds": (limit := theirs(USERS))}
    models = {
        "the same vectors": (Factors(torch.from_numpy(items)), Users(users, likes)),
        "the default model": (default, Users.from_likes(likes)),
    }
    for name, (scorer, batch) in models.items():
        for count in WARM_UP_USERS:
            ours(scorer, batch[:count])
        seconds = ours(scorer, batch)
        yield {"job": f"recommend, {name}", "seconds": seconds, "ratio": limit / seconds}


def _als_model(folder: Path, users: Array, items: Array) -> ALSModel:
    """A model can only be fitted or loaded, so a trivial one is saved and its factors replaced."""
    spark = mllib.session()
    mllib.fit(spark.createDataFrame([(0, 0)], "user int, item int"), WIDTH, 1).save(str(folder))
    for name, rows in {"userFactors": users, "itemFactors": items}.items():
        table = pa.table(
            {"id": np.arange(len(rows), dtype=np.int32), "features": from_matrix(rows)}
        )
        spark.createDataFrame(table).write.mode("overwrite").parquet(str(folder / name))
    model = ALSModel.load(str(folder))
    for factors in (model.userFactors, model.itemFactors):
        factors.cache().count()
    return model


def _register(workspace: Workspace, scorer: Scorer, users: Users) -> None:
    likes: sparse.csr_array = users.likes
    buckets, everyone = likes.nnz // LIKES_PER_BUCKET + 1, np.arange(len(users))
    bucket_of = np.array([ids.bucket_of(user, buckets) for user in everyone])
    with workspace.registry.run("benchmark") as run, run.folder(MODEL_DATA) as folder:
        for bucket in range(buckets):
            some = everyone[bucket_of == bucket]
            rows = shards.to_rows(pa.array(some), users[some], {})
            shards.write(folder, bucket, rows)
        popularity = Popularity(torch.from_numpy(likes.sum(axis=0)))
        ItemSide(pa.array(range(ITEMS)), scorer, popularity).save(folder / ITEM_SIDE)
        stamp = workspace.warehouse.read("likes").key
        Manifest(buckets, len(users), ITEMS, "int64", "int64", K, stamp).save(folder)
    name = workspace.config.mlflow.image_model
    workspace.registry.set_champion(name, workspace.registry.register(name, run))
