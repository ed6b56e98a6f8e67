"""Each job's time and peak memory on large synthetic data, with default settings."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks import processes, synthetic
from benchmarks.measure import Rows, new_folder

SKEW_SHAPE, HEAVY_USERS_LIKES = (60_000, 120_000, 1_000_000), 100_000


def paper_large(folder: Path, times: int = 1) -> Path:
    """A config for the paper's large shape, with every context."""
    users, items, likes = (times * size for size in synthetic.PAPER_LARGE)
    tables = {
        # Repeated draws count once, so a few more are drawn.
        "likes": synthetic.like_table(synthetic.like_matrix(users, items, int(1.08 * likes))),
        "items": synthetic.item_table(items),
    }
    return processes.minimal_config(folder, synthetic.write(tables, folder))


def ten_times(_data: Path, output: Path) -> Rows:
    for times in (1, 10):
        cost = processes.run(paper_large(new_folder(output, f"scale-{times}"), times))
        yield {"times": times, **cost.row()}


def skew(_data: Path, output: Path) -> Rows:
    """The same likes, and then with one very heavy user and one item that everyone likes."""
    even, users = synthetic.like_table(synthetic.like_matrix(*SKEW_SHAPE)), SKEW_SHAPE[0]
    extra = {
        "user_id": np.r_[np.zeros(HEAVY_USERS_LIKES, dtype=int), :users],
        "item_id": np.r_[:HEAVY_USERS_LIKES, np.zeros(users, dtype=int)],
    }
    skewed = pa.concat_tables([even, pa.table(extra, schema=even.schema)])
    for name, likes in {"even": even, "skewed": skewed}.items():
        folder = new_folder(output, name)
        config = processes.minimal_config(folder, synthetic.write({"likes": likes}, folder))
        same_work = "train.temperature=0.15", "train.epochs=3"
        yield {"likes": name, **processes.run(config, "run", *same_work).row()}


def shop(data: Path, output: Path) -> Rows:
    folder = new_folder(output, "shop")
    tables = synthetic.shop(100_000, 1_000_000, data / "taxonomy" / "shopify.csv")
    yield processes.run(processes.minimal_config(folder, synthetic.write(tables, folder))).row()
