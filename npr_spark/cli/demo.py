"""The demo: synthetic files in, a few lists out."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from npr_spark.cli import display
from npr_spark.core.synthetic import synthetic_likes, synthetic_pictures, synthetic_shop
from npr_spark.storage.delta import Where
from npr_spark.tables import IMAGE_LISTS, PRODUCT_LISTS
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
    """Write synthetic sources and their config to a folder. Return the config file."""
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


def show_samples(workspace: Workspace) -> None:
    """Print the first few rows of a few users' lists."""

    def top(table: str) -> list[dict[str, Any]]:
        wanted: Where = {"user_id": SHOWN_USERS, "rank": [1, 2, 3]}
        rows = workspace.warehouse.read(table).to_arrow(where=wanted)
        return rows.sort_by([("user_id", "ascending"), ("rank", "ascending")]).to_pylist()

    def show(title: str, rows: list[dict[str, Any]], *names: str) -> None:
        columns = ["user_id", "rank", *names]
        cells = ([row[name] for name in columns] for row in rows)
        display.table(f"{title} (synthetic data)", columns, cells)

    items = workspace.warehouse.read("items").to_arrow(["item_id", "tags"]).to_pydict()
    tags = dict(zip(items["item_id"], items["tags"], strict=True))
    images = [row | {"tags": tags[row["item_id"]]} for row in top(IMAGE_LISTS)]
    show("Top images", images, "item_id", "tags")
    show("Top products", top(PRODUCT_LISTS), "product_id", "topic", "evidence")
