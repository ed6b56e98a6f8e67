"""Our BPR beside `implicit`'s, and what user attributes and recency each add."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import processes, synthetic
from benchmarks.data_sets import DataSet, K
from benchmarks.measure import Rows, new_folder, timed
from npr_spark.core.synthetic import synthetic_likes, synthetic_users
from npr_spark.evaluation import bootstrap
from npr_spark.evaluation.comparison import bands
from npr_spark.models.bpr import BPR
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k

HELD_OUT_SHARE, NEWCOMERS = 0.2, 400
MOST_LIKES_FOR_BPR = 150_000  # 80 passes over 50 tuples a like take long


def bpr(data: Path, output: Path) -> Rows:
    """Ours has the paper's settings, and `implicit`'s are tuned. Both have the likes in memory."""
    from benchmarks.peers.models import PEERS
    from benchmarks.peers.tuning import tuned

    for each in DataSet.all_in(data):
        if each.likes.nnz <= MOST_LIKES_FOR_BPR:
            settings = tuned("implicit BPR", each, output)
            scores, seconds = timed(partial(PEERS["implicit BPR"].fit, each, **settings))
            theirs = each.quality_of_scores(scores)["recall"]
            row = {"data set": each.folder.name, "implicit": theirs, "implicit seconds": seconds}
            yield row | _our_bpr(each, theirs)


def _our_bpr(data: DataSet, target: float) -> dict[str, object]:
    model, tested, spent, reached = BPR(), data.tested_users(), [], []
    tuples = model.training_data(data.likes)
    index = np.zeros(len(data.user_ids), dtype=np.int64)
    for _, bucket in tuples.own_buckets():
        index[bucket.user_ids()] = bucket.users

    def recall() -> float:
        users = Users(model.user_vectors(index[tested]), data.likes[tested])
        return data.quality(top_k(model.scorer(), users, users.likes, K))["recall"]

    def report(metrics: dict[str, float]) -> None:
        spent.append(metrics["seconds"])
        if not reached and recall() >= target:
            reached.append(sum(spent))

    list(model.fit_stages(tuples, lambda _: report))
    first = reached[0] if reached else None
    return {"ours": recall(), "epochs": len(spent), "seconds": sum(spent), "to theirs": first}


def attributes(_data: Path, output: Path) -> Rows:
    """The demo's synthetic users. The first 400 have all their likes held out."""
    (likes, items), users = synthetic_likes(visual=256), synthetic_users()
    new = np.asarray(pc.is_in(likes["user_id"], users["user_id"][:NEWCOMERS]))
    hidden = new | (np.random.default_rng(0).random(len(likes)) < HELD_OUT_SHARE)
    tables = {"likes": likes.filter(~hidden), "items": items, "users": users}
    variants = [], [f"sources.users.attributes=[{', '.join(users.column_names[1:])}]"]
    yield from _gains(new_folder(output, "attributes"), tables, likes.filter(hidden), variants)


def recency(data: Path, output: Path) -> Rows:
    """The latest fifth of each user's MovieLens likes is held out. Its test file is not used."""
    likes, items = (pq.read_table(data / "movielens" / f"{n}.parquet") for n in ("likes", "items"))
    likes = likes.take(np.random.default_rng(0).permutation(len(likes)))  # breaks ties at random
    place = likes.to_pandas().groupby("user_id")["timestamp"].rank(method="first", pct=True)
    hidden = place.to_numpy() > 1 - HELD_OUT_SHARE
    tables, variants = (
        {"likes": likes.filter(~hidden), "items": items},
        ([], ["train.recency=true"]),
    )
    yield from _gains(new_folder(output, "recency"), tables, likes.filter(hidden), variants)


def _gains(
    folder: Path, tables: dict[str, pa.Table], test: pa.Table, variants: Sequence[Sequence[str]]
) -> Rows:
    """NDCG of `npr-spark run` without and with a feature, overall and by the users' likes."""
    config = processes.minimal_config(folder, synthetic.write(tables, folder))
    synthetic.write({"test": test}, folder)
    data, ndcg = DataSet.load(folder), []
    for number, overrides in enumerate(variants):
        processes.run(config, "run", f"warehouse=w{number}", *overrides)
        lists = data.lists_in(folder / f"w{number}" / "image_recommendations")
        ndcg.append(per_user(lists, data.held_out[data.tested_users()], K)["ndcg"])
    activity = np.diff(data.likes.indptr)[data.tested_users()]
    for name, users in [("any", activity >= 0), *bands(activity)]:
        before, after = (each[users] for each in ndcg)
        yield {
            "likes": name,
            "users": len(before),
            "without": before.mean(),
            "with": after.mean(),
            "gain": str(bootstrap.gain([after], [before])),
        }
