"""Large synthetic inputs. They are for time and memory, and say nothing of real lists."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from npr_spark.core.arrays import from_matrix, indicator

PAPER_LARGE = (27_782, 21_720, 961_506)  # users, items and likes
ITEMS_A_COMMUNITY, COMMUNITIES_A_USER, STRAY_SHARE = 200, 3, 0.15
PLACES, WORDS, TAGS_AN_ITEM, VISUAL = 300, 20_000, 8, 256
PHOTOS_A_USER, TAGS_A_PHOTO = 18, 6


def like_matrix(users: int, items: int, likes: int) -> sparse.csr_array:
    """Activity and popularity are skewed, and a user mostly likes items of a few communities.

    An item's community is its index modulo their number. Repeated draws count once.
    """
    rng, communities = np.random.default_rng(0), items // ITEMS_A_COMMUNITY
    activity = rng.lognormal(0, 0.8, users)
    user = np.r_[:users, rng.choice(users, likes - users, p=activity / activity.sum())]
    own = rng.integers(communities, size=(users, COMMUNITIES_A_USER))
    community = own[user, rng.integers(COMMUNITIES_A_USER, size=likes)]
    stray = rng.random(likes) < STRAY_SHARE
    community[stray] = rng.integers(communities, size=stray.sum())
    place = (rng.random(likes) ** 1.5 * ITEMS_A_COMMUNITY).astype(int)
    return indicator(user, place * communities + community, (users, items))


def like_table(likes: sparse.csr_array) -> pa.Table:
    user, item = likes.nonzero()
    return pa.table({"user_id": user, "item_id": item})


def item_table(items: int) -> pa.Table:
    """Each community has a place, words and a look, which its items follow loosely."""
    rng, communities = np.random.default_rng(1), items // ITEMS_A_COMMUNITY
    community = np.arange(items) % communities
    places = rng.uniform((28, -122), (48, -72), (PLACES, 2))
    position = places[community % PLACES] + rng.normal(0, 0.1, (items, 2))
    own_words = rng.integers(WORDS, size=(communities, 12))
    own = own_words[community[:, None], rng.integers(12, size=(items, TAGS_AN_ITEM))]
    words = np.where(rng.random(own.shape) < 0.5, own, rng.zipf(1.3, own.shape) % WORDS)
    vocabulary = pa.array([f"tag{word}" for word in range(WORDS)])
    starts = np.arange(items + 1) * TAGS_AN_ITEM
    visual = rng.standard_normal((communities, VISUAL), dtype=np.float32)[community]
    visual += 2 * rng.standard_normal(visual.shape, dtype=np.float32)
    columns = {
        "item_id": np.arange(items),
        "latitude": position[:, 0],
        "longitude": position[:, 1],
        "tags": pa.ListArray.from_arrays(starts, vocabulary.take(words.ravel())),
        "visual": from_matrix(visual),
    }
    return pa.table(columns)


def shop(users: int, products: int, taxonomy: Path) -> dict[str, pa.Table]:
    """Products under a taxonomy's paths. Half of a user's tags are words of one path."""
    import pandas as pd  # the rest of this file runs where there is none

    rng = np.random.default_rng(0)
    paths = pd.read_csv(taxonomy)["path"]
    category = paths.sample(products, replace=True, random_state=0, ignore_index=True)
    brand = "Maker" + pd.Series(rng.integers(5000, size=len(category))).astype(str)
    name = category.str.rpartition(" > ")[2]
    title = brand + " " + name + " " + category.index.astype(str)
    catalog = {"product_id": category.index, "title": title, "category": category, "brand": brand}

    words = paths.str.lower().str.findall(r"[a-z]{3,}").explode()
    owner = np.arange(users).repeat(PHOTOS_A_USER)
    hobby = rng.integers(len(paths), size=users)[owner].repeat(TAGS_A_PHOTO)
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
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        rows = 20_000 if "visual" in table.column_names else None
        pq.write_table(table, folder / f"{name}.parquet", row_group_size=rows)
    return {name: f"{name}.parquet" for name in tables}
