"""The demo: synthetic files in, a few lists out."""

from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from npr_spark.cli import display
from npr_spark.core.synthetic import synthetic_likes, synthetic_pictures, synthetic_shop
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from npr_spark.workspace import Workspace

CONFIG = """\
# The demo's data is synthetic. `npr-spark demo` writes this file anew each time.
warehouse: synthetic-warehouse
sources:
  likes: synthetic-likes.parquet
  items: synthetic-items.parquet
  photos: synthetic-photos.parquet
  products: synthetic-products.parquet
sample:
  test: 0.2  # the data set is small, and metrics need enough likes
products:
  k: 4
  text_model: null  # nothing to download
"""
PICTURES = "synthetic-pictures"  # for the report alone: the items have visual vectors
SHOWN_USERS = [f"user-{user:04}" for user in range(3)]


def write_demo(folder: Path) -> Path:
    """Returns the config file."""
    display.heading(f"writing synthetic data to {folder}")
    (folder / PICTURES).mkdir(parents=True, exist_ok=True)
    likes, items = synthetic_likes()
    paths = [f"{PICTURES}/{item}.jpg" for item in items["item_id"].to_pylist()]
    for path, pixels in zip(paths, synthetic_pictures(items), strict=True):
        Image.fromarray(pixels).resize((48, 48)).save(folder / path)
    tables = (likes, items.append_column("image", pa.array(paths)), *synthetic_shop())
    for name, table in zip(("likes", "items", "photos", "products"), tables, strict=True):
        pq.write_table(table, folder / f"synthetic-{name}.parquet")
    config = folder / "synthetic.yaml"
    config.write_text(CONFIG)
    return config


def show_samples(workspace: "Workspace") -> None:
    def top(table: str) -> "DataFrame":
        lists = workspace.warehouse.read(table).rows
        return lists.where(lists.user_id.isin(SHOWN_USERS) & (lists["rank"] <= 3))

    def show(title: str, rows: "DataFrame", *columns: str) -> None:
        found = rows.select("user_id", "rank", *columns)
        display.table(f"{title} (synthetic data)", found.columns, sorted(found.collect()))

    items = workspace.warehouse.read("items").rows
    show("Top images", top(IMAGE_LISTS).join(items, "item_id"), "item_id", "tags")
    show("Top products", top(PRODUCT_LISTS), "product_id", "topic", "evidence")
