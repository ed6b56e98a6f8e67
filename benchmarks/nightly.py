"""What a night without a fresh fit costs in quality. The likes are in memory."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch
from scipy import sparse

from benchmarks.data_sets import DataSet, K, brute_force
from benchmarks.measure import Rows, timed
from npr_spark.core.arrays import Array, indicator, listed_among
from npr_spark.features.contexts import Topics
from npr_spark.features.settings import Topic
from npr_spark.models.base import WarmStart
from npr_spark.models.hybrid.model import Hybrid
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.data import TrainingData

NEW_SHARE, NIGHTS, NIGHTLY_GROWTH, HELD_OUT_SHARE = 0.05, 30, 0.01, 0.2
COMPARED_NIGHTS = 7  # from one fit of the signals' weights to the next


def warm_start(data: Path, _output: Path) -> Rows:
    gowalla = DataSet.load(data / "gowalla")
    start = _night(_as_of(gowalla, 1 / (1 + NEW_SHARE)), None)[1]
    for name, earlier in {"fresh": None, "warm": start}.items():
        (model, _), seconds = timed(partial(_night, _as_of(gowalla, 1), earlier))
        yield {"fit": name, "seconds": seconds, **_quality(gowalla, model)}


def nights(data: Path, _output: Path) -> Rows:
    """Each night has 1% more likes than the last, and starts from it."""
    for name in ("citeulike", "yelp"):
        each, start, changes = DataSet.load(data / name), None, []
        for night in range(-NIGHTS, 1):
            warm, start = _night(likes := _as_of(each, (1 + NIGHTLY_GROWTH) ** night), start)
            if night > -COMPARED_NIGHTS:
                ours, fresh = (_quality(each, r)["ndcg"] for r in (warm, _night(likes, None)[0]))
                changes.append(ours / fresh - 1)
        yield {
            "data set": name,
            "last": changes[-1],
            "mean": np.mean(changes),
            "worst": min(changes),
        }


def fold_in(data: Path, _output: Path) -> Rows:
    """A fifth of the users, scored by a model trained with them and by one trained without."""
    for name in ("citeulike", "yelp"):
        each = DataSet.load(data / name)
        new = np.random.default_rng(0).random(len(each.user_ids)) < HELD_OUT_SHARE
        theirs = replace(each, held_out=_rows(each.held_out, new))
        trained, folded = (
            theirs.quality_of_scorer(Hybrid().fit(likes).scorer())["ndcg"]
            for likes in (each.likes, _rows(each.likes, ~new))
        )
        yield {"data set": name, "trained": trained, "folded in": folded, "ratio": folded / trained}


def new_items(data: Path, _output: Path) -> Rows:
    """A fifth of CiteULike's tagged items are left out of training, and ranked among themselves."""
    each = DataSet.load(data / "citeulike")
    tags = listed_among(each.items["tags"], pc.list_flatten(each.items["tags"]).unique())
    new = (np.random.default_rng(0).random(tags.shape[0]) < HELD_OUT_SHARE) & (tags.sum(axis=1) > 0)
    old, new = np.flatnonzero(~new), np.flatnonzero(new)
    topics = Topics.fit(each.items.take(old), **Topic().model_dump(exclude={"method"}))
    vectors, likes, truth = topics.transform(each.items)[0], each.likes[:, old], each.likes[:, new]
    users = np.flatnonzero((likes.sum(axis=1) > 0) & (truth.sum(axis=1) > 0))
    scorer = Hybrid(device="cpu").fit(likes, contexts={"topic": vectors[old]}).scorer()
    scorer = scorer.with_items(
        {"topic": torch.from_numpy(vectors[new])}, torch.from_numpy(likes.sum(axis=0))
    )
    known = sparse.hstack([likes[users], sparse.csr_array((len(users), len(new)))], format="csr")
    ours = top_k(
        scorer, Users.from_likes(known), known, K, eligible=np.arange(known.shape[1]) >= len(old)
    )
    found = {"npr-spark": replace(ours, item=ours.item - len(old))}
    for name, weights in {
        "tag cosine": 1,
        "TF-IDF tag cosine": np.log(len(old) / (tags[old].sum(axis=0) + 1)),
    }.items():
        rows = sparse.csr_array(tags * weights)
        rows = sparse.csr_array(
            rows / np.maximum(np.sqrt((rows * rows).sum(axis=1)), 1e-9)[:, None]
        )
        profiles = likes @ rows[old]
        scores = partial(lambda p, r, some: (p[some] @ r.T).toarray(), profiles, rows[new])
        found[name] = brute_force(scores, users, sparse.csr_array(truth.shape))
    for name, lists in found.items():
        metrics = per_user(lists, truth[users], K)
        yield {"ranker": name, **{metric: metrics[metric].mean() for metric in ("recall", "ndcg")}}


def _as_of(data: DataSet, share: float) -> TrainingData:
    """The likes arrive in a random order. Each keeps its part of the split, as in the warehouse."""
    user, item = data.likes.nonzero()
    arrival, part = np.random.default_rng(0).random((2, len(user)))
    train, validation = (
        indicator(user[rows], item[rows], data.likes.shape)
        for rows in ((arrival < share) & (part >= 0.1), (arrival < share) & (part < 0.1))
    )
    return Hybrid().training_data(train, validation=validation)


def _night(data: TrainingData, start: WarmStart | None) -> tuple[Hybrid, WarmStart]:
    model = Hybrid()
    stages = model.fit_stages(data, start=start)
    next(stages)
    checkpoint = WarmStart(model.snapshot()[0], model.learned())
    next(stages)
    return model, checkpoint


def _quality(data: DataSet, model: Hybrid) -> dict[str, float]:
    return data.quality_of_scorer(model.scorer())


def _rows(likes: sparse.csr_array, kept: Array) -> sparse.csr_array:
    user, item = likes.nonzero()
    return indicator(user[kept[user]], item[kept[user]], likes.shape)
