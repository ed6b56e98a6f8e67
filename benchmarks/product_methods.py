"""Argo, Huim, TF-IDF and the default method side by side, without Spark.

    python benchmarks/product_methods.py DATA --visual FEATURES.parquet

DATA holds flickr/, taxonomy/shopify.csv and as-found/flipkart-products.csv. The images' features
are read from FEATURES.parquet, or extracted into it if it does not exist.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from npr_spark.category_paths import split_path
from npr_spark.config.schema import Images, Recommend
from npr_spark.features.images.network import ImageNetwork
from npr_spark.products.columns import text_lists
from npr_spark.products.enrichment import TagPool
from npr_spark.products.mentions import TEXT_WEIGHTS
from npr_spark.products.model import ProductModel
from npr_spark.products.settings import DEFAULT_TEXT_MODEL, ProductSettings
from npr_spark.products.text.encoder import PretrainedTextModel, TextModel
from npr_spark.products.text.words import terms
from npr_spark.products.trees import TopicTree

K = 10
LENGTH = Recommend().k
SETTINGS = ProductSettings(k=LENGTH, text_model=None)  # a fit is given the text model, or none
FLIPKART_ROOTS = {"Vehicles & Parts": "Automotive", "Baby & Toddler": "Baby Care"}
OTHER_PAGES = 2
Recommender = Callable[[pa.Table], pa.Table]


class CachedTextModel:
    """Embeds each text once, for all the fits."""

    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def words(self) -> list[str]:
        return self._model.words()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        new = sorted(set(texts) - self._vectors.keys())
        self._vectors.update(zip(new, self._model.embed(new), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def embed_static(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._model.embed_static(texts)


def read_photos(path: Path) -> pa.Table:
    photos = pd.read_csv(path, dtype=str, keep_default_na=False)
    photos["tags"] = [tags.split(",") if tags else [] for tags in photos["tags"]]
    return pa.Table.from_pandas(photos)


def enriched(photos: pa.Table, folder: Path, cache: Path) -> pa.Table:
    if not cache.exists():
        files = ((folder / name).read_bytes() for name in photos["image"].to_pylist())
        pq.write_table(ImageNetwork(Images().network).extract(files), cache)
    photos = photos.append_column("visual", pq.read_table(cache)["visual"])
    return photos.append_column("borrowed_tags", TagPool.fit(photos).borrow(photos))


def with_other_pages(photos: pa.Table) -> pa.Table:
    """Return a synthetic history: each user also owns the pages of other users, at random."""
    users = photos["user_id"].combine_chunks().dictionary_encode()
    random = np.random.default_rng(0)
    column = photos.column_names.index("user_id")
    pages = [photos]
    for _ in range(OTHER_PAGES):
        owners = users.dictionary.take(random.permutation(len(users.dictionary)))
        pages.append(photos.set_column(column, "user_id", owners.take(users.indices)))
    return pa.concat_tables(pages)


def tfidf(products: pd.DataFrame) -> Recommender:
    """Return a baseline: the cosine of a user's tags and category paths, with plurals folded."""
    shelf = products.drop_duplicates("category")
    vectorizer = TfidfVectorizer(analyzer=terms)
    categories = vectorizer.fit_transform(shelf["category"]).T.tocsr()

    def recommend(photos: pa.Table) -> pa.Table:
        texts = pd.Series(map(" ".join, text_lists(photos, *TEXT_WEIGHTS)))
        users = texts.groupby(photos["user_id"].to_numpy()).agg(" ".join)
        scores = (vectorizer.transform(users) @ categories).toarray()
        best = np.argpartition(-scores, LENGTH, axis=1)[:, :LENGTH]
        order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
        ranked = np.take_along_axis(best, order, 1).ravel()
        return pa.table(
            {
                "user_id": users.index.repeat(LENGTH).to_numpy(),
                "rank": np.tile(np.arange(LENGTH) + 1, len(users)),
                "product_id": shelf["product_id"].to_numpy()[ranked],
            }
        )

    return recommend


def methods(
    products: pd.DataFrame, taxonomy: pd.DataFrame, photos: pa.Table, text_model: TextModel
) -> Iterator[tuple[str, Recommender]]:
    def fit(encoder: TextModel | None = None, **settings: object) -> Recommender:
        model = ProductModel(SETTINGS.model_copy(update=settings))
        return model.fit(products, photos, taxonomy=taxonomy, text_model=encoder).recommend

    yield "Argo", fit(method="argo")
    for depth in range(1, TopicTree.from_taxonomy(taxonomy).layers.shape[1] + 1):
        yield f"Huim, depth {depth}", fit(method="huim", depth=depth)
    yield "TF-IDF", tfidf(products)
    yield "default, no text model", fit()
    yield "default", fit(text_model)


def first_places(lists: pa.Table) -> pd.DataFrame:
    return lists.select(["user_id", "rank", "product_id"]).to_pandas().query(f"rank <= {K}")


def under(rows: pd.DataFrame, column: str) -> pd.Series:
    """Return 1 where a row's category is in the branch that the column names."""
    pairs = zip(rows["category"], rows[column], strict=True)
    return pd.Series([f"{a} > ".startswith(f"{b} > ") for a, b in pairs], dtype=float)


def score(lists: pa.Table, truth: pd.DataFrame, products: pd.DataFrame) -> dict[str, float]:
    """Return AP, WAP and each topic's WAP at K. An empty place in a list is a miss."""
    rows = first_places(lists).merge(products).merge(truth)
    credit = (under(rows, "relevant") + under(rows, "perfect")) / 2
    places = K * truth.groupby("perfect").size()
    by_topic = (credit.groupby(rows["perfect"]).sum() / places).fillna(0)
    overall = {
        "AP": under(rows, "relevant").sum() / places.sum(),
        "WAP": credit.sum() / places.sum(),
    }
    return overall | {topic.split(" > ")[-1]: value for topic, value in by_topic.items()}


def milliseconds_per_user(recommend: Recommender, photos: pa.Table) -> float:
    seconds = []
    for _ in range(5):
        start = time.process_time()
        recommend(photos)
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)) * 1000 / len(photos["user_id"].unique())


def both_subjects(
    recommend: Recommender, photos: pa.Table, truth: pd.DataFrame, products: pd.DataFrame
) -> float:
    """Of synthetic users with two pages on different subjects, the share whose top K has both."""
    partners = truth.sample(frac=1, random_state=0, ignore_index=True)
    differ = truth["perfect"] != partners["perfect"]
    pages = pd.concat([truth[differ], partners[differ]]).rename_axis("pair").reset_index()
    merged = photos.to_pandas().merge(pages)
    lists = recommend(pa.table({"user_id": merged["pair"], "tags": merged["tags"]}))
    wanted = pages[["pair", "relevant"]]
    rows = first_places(lists).merge(products).merge(wanted, left_on="user_id", right_on="pair")
    served = rows[under(rows, "relevant") > 0].groupby("pair")["relevant"].nunique()
    return float((served == 2).sum() / differ.sum())


def read_flipkart(data: Path) -> pd.DataFrame:
    shop = pd.read_csv(data / "as-found/flipkart-products.csv", dtype=str)
    names = {"product_name": "title", "product_category_tree": "category"}
    return shop.rename(columns=names).rename_axis("product_id").reset_index()


def flipkart_shares(data: Path, text_model: TextModel | None) -> dict[str, float]:
    """With no taxonomy, the share of car and baby users' places that is under the right root."""
    shop = read_flipkart(data)
    photos = read_photos(data / "flickr/tagged-photos.csv")
    model = ProductModel(SETTINGS).fit(shop, photos, text_model=text_model)
    lists = model.recommend(photos).to_pandas().merge(shop)
    roots = lists["category"].map(lambda path: split_path(path)[0])
    truth = pd.read_csv(data / "flickr/tagged-truth.csv")
    shares = {}
    for subject, root in FLIPKART_ROOTS.items():
        users = truth["user_id"][truth["perfect"].str.startswith(subject)]
        ranks = lists["rank"][lists["user_id"].isin(users) & (roots == root)]
        shares |= {f"{root}@{k}": (ranks <= k).sum() / (k * len(users)) for k in (K, LENGTH)}
    return shares


def withheld_counts(data: Path, text_model: TextModel | None) -> dict[str, float]:
    """Return how many Flipkart products are withheld for each reason."""
    withheld = ProductModel(SETTINGS).fit(read_flipkart(data), text_model=text_model).withheld
    return dict(Counter(withheld["reason"].to_pylist()))


def show(title: str, results: dict[str, dict[str, float]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(results).T.round(3).to_string()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--visual", type=Path, required=True)
    arguments = parser.parse_args()
    flickr = arguments.data / "flickr"
    taxonomy = pd.read_csv(arguments.data / "taxonomy/shopify.csv", keep_default_na=False)
    products = pd.read_csv(flickr / "products.csv")
    text_model = CachedTextModel(PretrainedTextModel(DEFAULT_TEXT_MODEL))
    tagged = read_photos(flickr / "tagged-photos.csv")
    start = time.process_time()
    ProductModel(SETTINGS).fit(products, tagged, taxonomy=taxonomy, text_model=text_model)
    print(f"the default method's fit: {time.process_time() - start:.0f} s of CPU")
    untagged = enriched(read_photos(flickr / "untagged-photos.csv"), flickr, arguments.visual)

    for name, photos in {"tagged": tagged, "untagged": untagged}.items():
        truth = pd.read_csv(flickr / f"{name}-truth.csv")
        results = {}
        for method, recommend in methods(products, taxonomy, photos, text_model):
            results[method] = score(recommend(photos), truth, products)
            if name == "tagged":
                history = score(recommend(with_other_pages(photos)), truth, products)
                results[method]["WAP, all photos"] = history["WAP"]
                results[method]["both subjects"] = both_subjects(recommend, photos, truth, products)
                results[method]["ms a user"] = milliseconds_per_user(recommend, photos)
        show(name, results)
    models = {"default, no text model": None, "default": text_model}
    show("Flipkart", {name: flipkart_shares(arguments.data, one) for name, one in models.items()})
    show("Withheld", {name: withheld_counts(arguments.data, one) for name, one in models.items()})


if __name__ == "__main__":
    main()
