"""The paper recipe beside a plain transcription, on synthetic data. It needs no Spark."""

from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch

from benchmarks.data_sets import K, brute_force
from benchmarks.measure import Rows, best_device, timed
from benchmarks.plain_cnpr import BATCH, PlainCNPR
from benchmarks.synthetic import PAPER_LARGE, like_matrix
from npr_spark.core.arrays import indicator, to_matrix, unit_rows
from npr_spark.core.devices import to_device
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.models.cnpr import CNPR, CNPRConfig
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.data import TrainingData
from npr_spark.training.trainer import fit

WIDTHS = {"visual": 128, "topic": 500, "geo": 217}
PLAIN_STEPS = 40
GPU_BATCHES = (16_384, 131_072)
EPOCHS = 6


def speed(_data: Path, _output: Path) -> Rows:
    """Tuples a second at the paper's large shape: resident on the device, and streamed to it."""
    device, rng = best_device(), np.random.default_rng(0)
    likes = like_matrix(*PAPER_LARGE)
    contexts = {
        name: unit_rows(rng.standard_normal((likes.shape[1], width), dtype=np.float32))
        for name, width in WIDTHS.items()
    }
    draws = 5 if device.type == "cuda" else 0.15
    data = _drawn(
        CNPR().training_data(likes, contexts=contexts, validation=0, draws_per_like=draws)
    )
    plain = PlainCNPR(data, device)
    batches = plain.batches(data)
    plain.step(next(batches))
    _, seconds = timed(lambda: list(map(plain.step, islice(batches, PLAIN_STEPS))))
    plain_rate = PLAIN_STEPS * BATCH / seconds
    yield {"method": "plain", "batch": BATCH, "tuples a second": plain_rate, "ratio": 1.0}

    tuples = sum(len(chunk["user"]) for chunk in data.tuples("train"))
    for size in _batch_sizes(device):
        model = CNPR(CNPRConfig(batch_size=size))
        model.prepare(data)
        epoch = partial(fit, model.network, model.loss, model.optimiser, epochs=1)
        resident = [to_device(batch, device) for batch in model.batches("train")]
        epoch(resident[:20].copy)
        feeds = {"resident": resident.copy, "streamed": partial(model.batches, "train")}
        for name, feed in feeds.items():
            rate = tuples / timed(partial(epoch, feed))[1]
            yield {
                "method": name,
                "batch": size,
                "tuples a second": rate,
                "ratio": rate / plain_rate,
            }


def recall(_data: Path, _output: Path) -> Rows:
    """Both train for the same epochs on the same tuples, at the paper's small shape."""
    device = best_device()
    table, items = synthetic_likes(visual=WIDTHS["visual"])
    user = np.asarray(table["user_id"].combine_chunks().dictionary_encode().indices)
    item = np.asarray(pc.index_in(table["item_id"], items["item_id"]))
    shape, hidden = (user.max() + 1, len(items)), np.random.default_rng(1).random(len(user)) < 0.3
    likes, test = (indicator(user[rows], item[rows], shape) for rows in (~hidden, hidden))
    pixels = to_matrix(items["visual"], WIDTHS["visual"])[0]
    contexts = {"visual": unit_rows(pixels - pixels.mean(0))}
    data = _drawn(CNPR().training_data(likes, contexts=contexts, validation=0))
    # From here on, a user is their index in the training data.
    ids = np.asarray(data.bucket(0).user_ids())
    likes, test = likes[ids], test[ids]
    tested = np.flatnonzero(np.diff(test.indptr))

    plain = PlainCNPR(data, device)
    for _ in range(EPOCHS):
        list(map(plain.step, plain.batches(data)))
    found = {("plain", BATCH): brute_force(plain.scores, tested, likes)}
    for size in _batch_sizes(device):
        rate = CNPRConfig.learning_rate * (size / BATCH) ** 0.5
        model = CNPR(CNPRConfig(epochs=EPOCHS, batch_size=size, learning_rate=rate))
        next(model.fit_stages(data))
        users = Users(model.user_vectors(tested), likes[tested])
        found["paper recipe", size] = top_k(model.scorer(), users, users.likes, K)
    for (method, size), lists in found.items():
        share = per_user(lists, test[tested], K)["recall"].mean()
        yield {"method": method, "batch": size, "recall": share}


def _drawn(data: TrainingData) -> TrainingData:
    """Return the data with its tuples drawn already, so that drawing is not timed."""
    return replace(
        data, files={**data.files, "train": [*enumerate(data.tuples("train"))]}, read=iter
    )


def _batch_sizes(device: torch.device) -> tuple[int, ...]:
    return (BATCH, *GPU_BATCHES) if device.type == "cuda" else (BATCH,)
