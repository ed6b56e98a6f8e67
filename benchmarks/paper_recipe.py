"""The paper recipe beside a plain transcription, on synthetic data. It needs no Spark."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import torch

from benchmarks.data_sets import K, brute_force
from benchmarks.in_memory import training_data
from benchmarks.measure import Rows, best_device, timed
from benchmarks.plain_cnpr import BATCH, PlainCNPR
from benchmarks.synthetic import PAPER_LARGE, like_matrix
from npr_spark.core.arrays import indicator, to_matrix, unit_rows
from npr_spark.core.synthetic import synthetic_likes
from npr_spark.models.recipes.paper import PaperRecipe
from npr_spark.models.recipes.presets import PaperSettings
from npr_spark.ranking.metrics import per_user
from npr_spark.ranking.scorer import Users
from npr_spark.ranking.top_k import top_k
from npr_spark.training.feed import on_device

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
    data = training_data(likes, contexts, 0, 0, draws_per_like=5 if device.type == "cuda" else 0.15)
    plain = PlainCNPR(data, device)
    batches = plain.batches(data)
    plain.step(next(batches))
    _, seconds = timed(lambda: list(map(plain.step, islice(batches, PLAIN_STEPS))))
    plain_rate = PLAIN_STEPS * BATCH / seconds
    yield {"method": "plain", "batch": BATCH, "tuples a second": plain_rate, "ratio": 1.0}

    tuples = sum(len(chunk["user"]) for chunk in data.tuples("train"))
    for size in _batch_sizes(device):
        recipe = PaperRecipe(data, PaperSettings(batch_size=size), 0, device)
        resident = [on_device(batch, device) for batch in recipe.batches("train")]
        recipe.fit(lambda r=resident: r[:20], epochs=1, report=lambda _: None)
        feeds = {"resident": resident.copy, "streamed": partial(recipe.batches, "train")}
        for name, feed in feeds.items():
            rate = tuples / timed(partial(recipe.fit, feed, epochs=1, report=lambda _: None))[1]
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
    data = training_data(likes, {"visual": unit_rows(pixels - pixels.mean(0))}, 0, 0, 5)
    tested = np.flatnonzero(np.diff(test.indptr))

    plain = PlainCNPR(data, device)
    for _ in range(EPOCHS):
        list(map(plain.step, plain.batches(data)))
    found = {("plain", BATCH): brute_force(plain.scores, tested, likes)}
    for size in _batch_sizes(device):
        rate = PaperSettings.learning_rate * (size / BATCH) ** 0.5
        settings = PaperSettings(epochs=EPOCHS, batch_size=size, learning_rate=rate)
        recipe = PaperRecipe(data, settings, 0, device)
        recipe.fit_held_out(lambda _: None)
        users = Users(recipe.user_vectors(tested), likes[tested])
        found["paper recipe", size] = top_k(recipe.scorer(), users, users.likes, K)
    for (method, size), lists in found.items():
        share = per_user(lists, test[tested], K)["recall"].mean()
        yield {"method": method, "batch": size, "recall": share}


def _batch_sizes(device: torch.device) -> tuple[int, ...]:
    return (BATCH, *GPU_BATCHES) if device.type == "cuda" else (BATCH,)
