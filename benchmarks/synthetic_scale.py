"""Time and memory of `npr-spark run` on large synthetic data.

python benchmarks/synthetic_scale.py likes USERS ITEMS LIKES OUTPUT [key=value ...]
python benchmarks/synthetic_scale.py shop USERS PRODUCTS TAXONOMY_CSV OUTPUT [key=value ...]
"""

import sys
from pathlib import Path

import measure
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

PHOTOS_A_USER, TAGS_A_PHOTO = 18, 6
COMMUNITY = 500  # items


def likes(users: str, items: str, count: str) -> dict[str, pa.Table]:
    """Users of skewed activity, who mostly like items near their own spot in the catalog."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 0.8, int(users))
    user = rng.choice(int(users), int(count), p=activity / activity.sum())
    spot = rng.integers(int(items), size=int(users))[user]
    item = (spot + rng.laplace(0, COMMUNITY, len(user)).astype(int)) % int(items)
    return {"likes": pa.table({"user_id": user, "item_id": item})}


def shop(users: str, products: str, taxonomy: str) -> dict[str, pa.Table]:
    """Products under a taxonomy's paths. Half of a user's tags are words of one path."""
    rng = np.random.default_rng(0)
    paths = pd.read_csv(taxonomy)["path"]
    category = paths.sample(int(products), replace=True, random_state=0, ignore_index=True)
    brand = "Maker" + pd.Series(rng.integers(5000, size=len(category))).astype(str)
    name = category.str.rpartition(" > ")[2]
    title = brand + " " + name + " " + category.index.astype(str)
    catalog = {"product_id": category.index, "title": title, "category": category, "brand": brand}

    words = paths.str.lower().str.findall(r"[a-z]{3,}").explode()
    owner = np.arange(int(users)).repeat(PHOTOS_A_USER)
    hobby = rng.integers(len(paths), size=int(users))[owner].repeat(TAGS_A_PHOTO)
    own = rng.integers(words.index.searchsorted(hobby), words.index.searchsorted(hobby, "right"))
    chosen = np.where(rng.random(len(own)) < 0.5, own, rng.integers(len(words), size=len(own)))
    starts = np.arange(0, len(chosen) + 1, TAGS_A_PHOTO)
    tags = pa.ListArray.from_arrays(starts, pa.array(words).take(chosen))
    photos = {"photo_id": np.arange(len(owner)), "user_id": owner, "tags": tags}
    return {
        "products": pa.table(catalog),
        "photos": pa.table(photos),
        "taxonomy": pa.table({"path": paths}),
    }


def write(tables: dict[str, pa.Table], folder: Path) -> dict[str, str]:
    folder.mkdir(parents=True)
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")
    return {name: f"{name}.parquet" for name in tables}


def main(kind: str, first: str, second: str, third: str, output: str, *overrides: str) -> None:
    folder = measure.new_folder(Path(output), f"{kind}-{first}")
    sources = write({"likes": likes, "shop": shop}[kind](first, second, third), folder)
    print(folder.name, measure.run(folder, sources, overrides))


if __name__ == "__main__":
    main(*sys.argv[1:])
