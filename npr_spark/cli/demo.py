"""The demo: synthetic files in, a few lists out."""

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from npr_spark.cli import display
from npr_spark.core.synthetic import synthetic_likes

if TYPE_CHECKING:
    from npr_spark.jobs.workspace import Workspace

CONFIG = """\
# The demo's data is synthetic. `npr-spark demo` writes this file anew each time.
warehouse: synthetic-warehouse
sources:
  likes: synthetic-likes.parquet
  items: synthetic-items.parquet
sample:
  test: 0.2  # the data set is small, and metrics need enough likes
"""
SHOWN_USERS = [f"synthetic-user-{user:04}" for user in range(3)]


def write_demo(folder: Path) -> Path:
    """Returns the config file."""
    display.heading(f"writing synthetic data to {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    likes, items = synthetic_likes()
    pq.write_table(likes, folder / "synthetic-likes.parquet")
    pq.write_table(items, folder / "synthetic-items.parquet")
    config = folder / "synthetic.yaml"
    config.write_text(CONFIG)
    return config


def show_samples(workspace: "Workspace") -> None:
    lists = workspace.warehouse.read("image_recommendations").rows
    top = lists.where(lists.user_id.isin(SHOWN_USERS) & (lists["rank"] <= 3))
    rows = top.join(workspace.warehouse.read("items").rows, "item_id")
    display.table(
        "Top images (synthetic data)",
        ["user", "rank", "item", "tags"],
        (
            [user, rank, item, " ".join(tags[:3])]
            for user, rank, item, tags in sorted(
                rows.select("user_id", "rank", "item_id", "tags").collect()
            )
        ),
    )
