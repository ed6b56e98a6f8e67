"""Quality, time and memory of `npr-spark run` on a data set.

    python benchmarks/image_lists.py DATA_SET OUTPUT [key=value ...]

DATA_SET holds likes.parquet, test.parquet and, optionally, items.parquet.
"""

import sys
from pathlib import Path

import measure
import numpy as np
import pandas as pd

from npr_spark.core.arrays import indicator
from npr_spark.core.ranking.metrics import per_user
from npr_spark.core.ranking.top_k import Lists

K = 20


def score(lists: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    users = pd.Index(test["user_id"].unique())
    items = pd.Index(pd.concat([test["item_id"], lists["item_id"]]).unique())
    lists = lists[lists["user_id"].isin(users)]

    def indices(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return users.get_indexer(rows["user_id"]), items.get_indexer(rows["item_id"])

    user, item = indices(lists)
    ranked = Lists(user, lists["rank"].to_numpy(), item, lists["score"].to_numpy())
    metrics = per_user(ranked, indicator(*indices(test), (len(users), len(items))), K)
    return {f"{name}@{K}": metrics[name].mean() for name in ("recall", "ndcg")}


def main(data_set: str, output: str, *overrides: str) -> None:
    data = Path(data_set).resolve()
    folder = measure.new_folder(Path(output), data.name)
    files = {name: data / f"{name}.parquet" for name in ("likes", "items")}
    sources = {name: str(file) for name, file in files.items() if file.exists()}
    cost = measure.run(folder, sources, [f"recommend.k={K}", *overrides])
    quality = score(
        measure.lists(folder, "image_recommendations"), pd.read_parquet(data / "test.parquet")
    )
    print(data.name, {name: round(value, 4) for name, value in (quality | cost).items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
